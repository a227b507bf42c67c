#include "workspace/change.hpp"

#include <array>

#include "workspace/git_index.hpp"
#include "workspace/record.hpp"

namespace cofferdam::workspace {
namespace {

constexpr std::array<std::string_view, 6> node_type_names = {"none", "file",   "link",
                                                             "pipe", "folder", "other"};
constexpr std::array<std::string_view, 5> change_state_names = {"waiting", "due", "applied", "reverting",
                                                                "discarded"};
constexpr std::array<std::string_view, 5> change_role_names = {"plain", "git-index", "git-object",
                                                               "harmless-part", "whole-config"};

Json version_to_json(const Version& version) {
  const Node& node = version.node;
  if (!node.exists()) return {};
  return Json::array({name_of(node.type), node.mode, node.size, node.modified, version.digest});
}

Result<Version> version_from_json(const Json& json) {
  if (json.is_null()) return Version{};
  const std::vector<Json>& items = json.items();
  if (items.size() != 5) return bad_input("damaged: a change has a malformed version");
  Version version{.digest = items[4].text()};
  version.node.type = TRY(decode_name<NodeType>(items[0], node_type_names));
  version.node.mode = static_cast<mode_t>(items[1].to_int().value_or(0));
  version.node.size = static_cast<std::uint64_t>(items[2].to_int().value_or(0));
  version.node.modified = items[3].to_int().value_or(0);
  return version;
}

}  // namespace

std::string_view name_of(ChangeState state) {
  return change_state_names.at(static_cast<std::size_t>(state));
}

std::string_view name_of(NodeType type) {
  return node_type_names.at(static_cast<std::size_t>(type));
}

std::string_view Change::verb() const {
  if (!before.node.exists()) return "added";
  return after.node.exists() ? "modified" : "deleted";
}

std::string Change::reason() const {
  if (conflict) return "you changed it during the run";
  if (!obstacle.empty()) return obstacle;
  return guard.empty() ? "held for review" : guard;
}

Json Change::to_json() const {
  Json json = Json::object({{"path", encode_bytes(path)},
                            {"state", name_of(state)},
                            {"before", version_to_json(before)},
                            {"after", version_to_json(after)}});
  if (root != 0) json.set("root", root);
  if (role != ChangeRole::plain) json.set("role", change_role_names.at(static_cast<std::size_t>(role)));
  if (!guard.empty()) json.set("guard", guard);
  if (memory) json.set("memory", true);
  if (conflict) json.set("conflict", true);
  if (!repository.empty()) json.set("repository", encode_bytes(repository));
  if (!obstacle.empty()) json.set("obstacle", obstacle);
  return json;
}

Result<Change> Change::from_json(const Json& json) {
  Change change{.root = static_cast<std::size_t>(json["root"].to_int().value_or(0))};
  change.path = TRY(decode_bytes(json["path"]));
  if (!is_plain_path(change.path)) return bad_input("damaged: a change lies outside its workspace");
  change.before = TRY(version_from_json(json["before"]));
  change.after = TRY(version_from_json(json["after"]));
  change.state = TRY(decode_name<ChangeState>(json["state"], change_state_names));
  if (!json["role"].is_null()) change.role = TRY(decode_name<ChangeRole>(json["role"], change_role_names));
  change.guard = json["guard"].text();
  change.memory = json["memory"].is_true();
  change.conflict = json["conflict"].is_true();
  if (!json["repository"].is_null()) change.repository = TRY(decode_bytes(json["repository"]));
  change.obstacle = json["obstacle"].text();
  return change;
}

Result<std::string> version_digest(Tree& tree, const std::string& path, ChangeRole role) {
  constexpr std::uint64_t max_digested = std::uint64_t{16} << 20;
  const Node node = TRY(tree.node(path));
  if (node.type != NodeType::file && node.type != NodeType::link) return std::string();
  if (role == ChangeRole::git_index && node.size <= max_git_index) {
    return git_index_digest(TRY(tree.read(path, max_git_index)));
  }
  return node.size > max_digested ? std::string() : tree.digest(path).value_or("");
}

}  // namespace cofferdam::workspace
