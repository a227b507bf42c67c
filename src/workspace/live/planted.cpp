#include "workspace/live/planted.hpp"

#include <dirent.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/text/path.hpp"
#include "workspace/protect/judge.hpp"
#include "workspace/stage/collect.hpp"

namespace cofferdam::workspace {
namespace {

storage::NodeType type_of_entry(unsigned char type) {
  if (type == DT_DIR) return storage::NodeType::folder;
  if (type == DT_LNK) return storage::NodeType::link;
  return type == DT_REG ? storage::NodeType::file : storage::NodeType::pipe;
}

/// What is set aside lies one folder deeper in the stage than it did in the workspace.
bool is_too_deep_to_set_aside(const std::string& folder) {
  return std::cmp_greater_equal(std::ranges::count(folder, '/') + 1, storage::Tree::max_depth);
}

}  // namespace

ProtectionOptions live_options(ProtectionOptions options) {
  if (options.memory.mode == memory::MemoryMode::taint) options.memory.mode = memory::MemoryMode::review;
  return options;
}

Result<std::vector<std::string>> find_planted(Stage& stage) {
  const StageHeader& header = stage.header();
  const View host;
  Protection protection(header.roots, live_options(header.protection));
  // No link is followed now: one that the run made could get the user's own files set aside.
  protection.protect_exactly(header.protection.paths);
  // If the worker fails, each config is set aside as one that cannot be parsed.
  Judge judge(protection, host, host, stage.git());
  const std::set<std::string> guarded(header.guarded.begin(), header.guarded.end());

  std::vector<std::string> unexamined;
  stage.changes().clear();
  for (std::size_t root = 0; root < header.roots.size(); ++root) {
    storage::Tree tree = TRY(storage::Tree::open(header.roots[root]));
    TRY(tree.walk("", [&](const std::string& relative, unsigned char entry) -> Result<bool> {
      const std::string path = join_path(tree.root(), relative);
      if (guarded.contains(path)) return false;
      // One folder that is too deep must not keep the rest from being set aside.
      if (entry == DT_DIR && is_too_deep_to_set_aside(relative)) {
        unexamined.push_back(path);
        return false;
      }
      // Another owner's closed folder cannot be listed, and the run cannot have written there either.
      if (entry == DT_DIR && !tree.list(relative) &&
          !changed_since(TRY(tree.node(relative)), header.started)) {
        return false;
      }
      const Judgement judgement = judge.judge(path, storage::NodeType::none, type_of_entry(entry));

      if (judgement.guard.empty()) return true;
      const storage::Node node = TRY(tree.node(relative));
      if (node.type == storage::NodeType::other) return false;
      stage.changes().push_back({.root = root,
                                 .path = relative,
                                 .after = {node},
                                 .state = ChangeState::reverting,
                                 .guard = judgement.guard,
                                 .memory = judgement.memory && node.is_leaf()});
      return true;
    }));
  }
  return unexamined;
}

}  // namespace cofferdam::workspace
