#include "server/user_store.hpp"

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "server/stored.hpp"

namespace cofferdam::server {

UserStore::UserStore(const std::string& state, const std::string& user)
    : folder_(join_path(state, "service/users/" + user)) {}

Result<std::vector<std::string>> UserStore::labels() const {
  return list_stored(join_path(folder_, "sandboxes"));
}

Result<SandboxRecord> UserStore::read(const workspace::SandboxName& label) const {
  const std::optional<Json> stored = TRY(read_stored(path_of(label)));
  if (!stored) return no_such("sandbox");
  const Json& value = *stored;
  return SandboxRecord{label,
                       parse_time(value["created"].text()).value_or(Time()),
                       {value["policy"], value["routes"]},
                       value["task"].text(),
                       value["runs"].texts()};
}

Status UserStore::write(const SandboxRecord& record) const {
  return write_stored(path_of(record.label), Json::object({{"created", format_time(record.created)},
                                                           {"policy", record.wish.policy},
                                                           {"routes", record.wish.routes},
                                                           {"task", record.task},
                                                           {"runs", record.runs}}));
}

Status UserStore::remove(const workspace::SandboxName& label) const {
  TRY(remove_tree(history_path(label)));
  return remove_tree(path_of(label));
}

std::string UserStore::history_path(const workspace::SandboxName& label) const {
  return join_path(folder_, "histories/" + label.text() + ".json");
}

Result<std::vector<std::string>> UserStore::revoked() const {
  std::vector<std::string> names = TRY(list_stored(join_path(folder_, "revoked")));
  for (std::string& name : names) name = percent_decode(name).value_or(name);
  return names;
}

Status UserStore::set_revoked(const std::string& secret, bool revoked) const {
  const std::string path = join_path(folder_, "revoked/" + percent_encode(secret) + ".json");
  return revoked ? write_stored(path, Json::object({{"time", format_time(now())}})) : remove_tree(path);
}

std::string UserStore::path_of(const workspace::SandboxName& label) const {
  return join_path(folder_, "sandboxes/" + label.text() + ".json");
}

Failure no_such(std::string_view thing) {
  return Failure(Error{fmt::format("there is no such {}", thing), Fault::bad_input, ENOENT});
}

}  // namespace cofferdam::server
