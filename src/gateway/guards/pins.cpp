#include "gateway/guards/pins.hpp"

#include <map>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"

namespace cofferdam::gateway {
namespace {

using Definitions = std::map<std::string, Json>;

struct PinFile {
  std::string server;
  Definitions pinned;
  Definitions offered;  ///< The changed definitions that wait for an answer.
};

Result<PinFile> read_pin_file(const std::string& path) {
  if (!exists(path)) return PinFile{};
  const Result<Json> stored = parse_json(TRY(read_file(path)), {.max_depth = 128});
  const std::int64_t version = stored ? (*stored)["version"].to_int().value_or(0) : 0;
  if (version > ToolPins::format_version)
    return bad_input("{} was written by a newer cofferdam; upgrade", path);
  if (version != ToolPins::format_version || !(*stored)["pinned"].is_array()) {
    return bad_input("{} is damaged; remove it to accept that server's tools as they are now", path);
  }
  PinFile file{.server = (*stored)["server"].text()};
  for (const Json& tool : (*stored)["pinned"].items()) file.pinned[tool["name"].text()] = tool;
  for (const Json& tool : (*stored)["offered"].items()) file.offered[tool["name"].text()] = tool;
  return file;
}

Status write_pin_file(const std::string& path, const PinFile& file) {
  const auto listed = [](const Definitions& definitions) {
    Json list = Json::array();
    for (const auto& [name, tool] : definitions) list.push(tool);
    return list;
  };
  Json stored = Json::object({{"version", ToolPins::format_version}, {"server", file.server}});
  stored.set("pinned", listed(file.pinned)).set("offered", listed(file.offered));
  return write_file(path, stored.dump() + "\n");
}

// The model never reads `_meta`, where servers keep things that vary.
Json pinned_part_of(Json tool) {
  tool.erase("_meta");
  return tool;
}

std::vector<std::string> members_only_in(const Json& tool, const Json& other) {
  std::vector<std::string> lines;
  for (const auto& [key, value] : tool.members()) {
    const Json* twin = other.find(key);
    if (twin == nullptr || *twin != value) lines.push_back(fmt::format("{}: {}", key, value.dump()));
  }
  return lines;
}

authority::Question question_about(const PinFile& file, const std::string& name) {
  const Json& offered = file.offered.at(name);
  const Json pinned = file.pinned.contains(name) ? file.pinned.at(name) : Json::object();
  return {.type = authority::Topic::tool,
          .tool = name,
          .change = {.added = members_only_in(offered, pinned), .removed = members_only_in(pinned, offered)},
          .server = file.server,
          .id = sha256_hex(Json::array({file.server, offered}).canonical()).substr(0, 32)};
}

}  // namespace

ToolPins::ToolPins(const std::string& state) : folder_(join_path(state, "tools")) {}

std::string ToolPins::path_of(const std::string& server) const {
  return join_path(folder_, sha256_hex(server).substr(0, 32) + ".json");
}

bool ToolPins::knows(const std::string& server) const {
  return exists(path_of(server));
}

Result<std::set<std::string>> ToolPins::check(const std::string& server,
                                              const std::vector<Json>& tools) const {
  TRY(make_folders(folder_));
  const Fd lock = TRY(lock_file(join_path(folder_, "lock")));
  PinFile file = TRY(read_pin_file(path_of(server)));
  file.server = server;
  const std::size_t pinned_before = file.pinned.size();
  const Definitions offered_before = file.offered;

  std::set<std::string> changed;
  for (const Json& listed : tools) {
    const std::string& name = listed["name"].text();
    Json tool = pinned_part_of(listed);
    if (file.pinned.size() < max_tools) file.pinned.emplace(name, tool);
    const auto pin = file.pinned.find(name);
    if (pin == file.pinned.end() || pin->second != tool) {
      changed.insert(name);
      if (pin != file.pinned.end()) file.offered[name] = std::move(tool);
    } else if (!changed.contains(name)) {
      file.offered.erase(name);
    }
  }
  if (file.pinned.size() != pinned_before || file.offered != offered_before) {
    TRY(write_pin_file(path_of(server), file));
  }
  return changed;
}

Result<std::vector<authority::Question>> ToolPins::held() const {
  std::vector<authority::Question> questions;
  if (!exists(folder_)) return questions;
  const std::vector<FolderEntry> entries = TRY(list_folder(folder_));
  for (const FolderEntry& entry : entries) {
    if (!entry.name.ends_with(".json")) continue;
    const PinFile file = TRY(read_pin_file(join_path(folder_, entry.name)));
    for (const auto& [name, tool] : file.offered) questions.push_back(question_about(file, name));
  }
  return questions;
}

Status ToolPins::answer(const authority::Question& question, bool approved) const {
  const Fd lock = TRY(lock_file(join_path(folder_, "lock")));
  const std::string path = path_of(question.server);
  const std::string& name = question.tool;
  PinFile file = TRY(read_pin_file(path));
  if (!file.offered.contains(name) || question_about(file, name).id != question.id) {
    return refuse("the tool has changed again; run `cofferdam approve` to see it as it is now");
  }
  if (approved) file.pinned[name] = file.offered[name];
  file.offered.erase(name);
  return write_pin_file(path, file);
}

}  // namespace cofferdam::gateway
