#include "service/sandboxes/user_store.hpp"

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "fleet/stored.hpp"

namespace cofferdam::service {
namespace {

struct StoredSandbox {
  fleet::StoredTime created;
  Wish wish;
  std::string task;
  std::vector<std::string> runs;

  void fields(Shape& shape) {
    shape.field("created", created);
    shape.field("policy", wish.policy);
    shape.field("routes", wish.routes);
    shape.sparse("image", wish.image);
    shape.field("task", task);
    shape.field("runs", runs);
  }
};

struct StoredRevocation {
  fleet::StoredTime time;

  void fields(Shape& shape) { shape.field("time", time); }
};

}  // namespace

UserStore::UserStore(const std::string& state, const std::string& user)
    : folder_(join_path(state, "service/users/" + user)) {}

Result<std::vector<std::string>> UserStore::labels() const {
  return fleet::list_stored(join_path(folder_, "sandboxes"));
}

Result<SandboxRecord> UserStore::read(const storage::SandboxName& label) const {
  const auto stored = TRY(fleet::read_stored<StoredSandbox>(path_of(label)));
  if (!stored) return no_such("sandbox");
  return SandboxRecord{label, stored->created.time, stored->wish, stored->task, stored->runs};
}

Status UserStore::write(const SandboxRecord& record) const {
  return fleet::write_stored(path_of(record.label),
                             encode(StoredSandbox{{record.created}, record.wish, record.task, record.runs}));
}

Status UserStore::remove(const storage::SandboxName& label) const {
  TRY(remove_tree(history_path(label)));
  return remove_tree(path_of(label));
}

std::string UserStore::history_path(const storage::SandboxName& label) const {
  return join_path(folder_, "histories/" + label.text() + ".json");
}

Result<std::vector<std::string>> UserStore::revoked() const {
  std::vector<std::string> names = TRY(fleet::list_stored(join_path(folder_, "revoked")));
  for (std::string& name : names) name = percent_decode(name).value_or(name);
  return names;
}

Status UserStore::set_revoked(const std::string& secret, bool revoked) const {
  const std::string path = join_path(folder_, "revoked/" + percent_encode(secret) + ".json");
  return revoked ? fleet::write_stored(path, encode(StoredRevocation{{now()}})) : remove_tree(path);
}

std::string UserStore::path_of(const storage::SandboxName& label) const {
  return join_path(folder_, "sandboxes/" + label.text() + ".json");
}

Failure no_such(std::string_view thing) {
  return Failure(Error{fmt::format("there is no such {}", thing), Fault::bad_input, ENOENT});
}

}  // namespace cofferdam::service
