#include "workspace/stage/change.hpp"

#include "storage/record.hpp"
#include "workspace/git/reader.hpp"

namespace cofferdam {

Json Coder<workspace::Version>::write(const workspace::Version& version, Coding /*coding*/) {
  const storage::Node& node = version.node;
  if (!node.exists()) return {};
  return Json::array({name_of(node.type), node.mode, node.size, node.modified, version.digest});
}

Status Coder<workspace::Version>::read(const Json& json, workspace::Version& version, Coding /*coding*/) {
  if (json.is_null()) return {};
  const std::vector<Json>& items = json.items();
  if (items.size() != 5) return wrong_type(json, "a list of five");
  version.node.type = TRY(decode<storage::NodeType>(items[0]));
  version.node.mode = TRY(decode<mode_t>(items[1]));
  version.node.size = TRY(decode<std::uint64_t>(items[2]));
  version.node.modified = TRY(decode<std::int64_t>(items[3]));
  version.digest = TRY(decode<std::string>(items[4]));
  return {};
}

}  // namespace cofferdam

namespace cofferdam::workspace {

std::string_view name_of(ChangeState state) {
  return enum_names(state).at(static_cast<std::size_t>(state));
}

const std::string& Change::leads() const {
  static const std::string none;
  if (is_bound()) return repository;
  return committed && !is_folder() ? follows : none;
}

std::string_view Change::verb() const {
  if (!before.node.exists()) return "added";
  return after.node.exists() ? "modified" : "deleted";
}

std::string Change::reason() const {
  if (conflict && !is_held_along()) return "you changed it during the run";
  if (!obstacle.empty()) return obstacle;
  return guard.empty() ? "held for review" : guard;
}

void Change::fields(Shape& shape) {
  storage::encoded_field(shape, "path", path);
  shape.field("state", state);
  shape.defaulted("before", before);
  shape.defaulted("after", after);
  shape.sparse("root", root);
  shape.sparse("role", role);
  shape.sparse("guard", guard);
  shape.sparse("memory", memory);
  shape.sparse("conflict", conflict);
  storage::sparse_encoded_field(shape, "repository", repository);
  shape.sparse("obstacle", obstacle);
  shape.sparse("original", original);
  storage::sparse_encoded_field(shape, "follows", follows);
  shape.sparse("committed", committed);
  shape.field("slot", slot);
}

Result<std::string> version_digest(GitReader& git, storage::Tree& tree, const std::string& path,
                                   ChangeRole role) {
  constexpr std::uint64_t max_digested = std::uint64_t{16} << 20;
  const storage::Node node = TRY(tree.node(path));
  if (node.type != storage::NodeType::file && node.type != storage::NodeType::link) return std::string();
  if (role == ChangeRole::git_index && node.type == storage::NodeType::file && node.size <= max_git_index) {
    return git.index_digest(TRY(tree.open_regular(path)).get());
  }
  return node.size > max_digested ? std::string() : tree.digest(path).value_or("");
}

}  // namespace cofferdam::workspace
