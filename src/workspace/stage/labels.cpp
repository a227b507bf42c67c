#include "workspace/stage/labels.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "memory/texts.hpp"

namespace cofferdam::workspace {
namespace {

memory::MemoryLabels store_of(const Stage& stage) {
  return memory::MemoryLabels({stage.state(), stage.header().owner});
}

/// Where the file of a label is now; empty if it is nowhere in its workspace.
Result<std::string> find_renamed(const memory::MemoryLabels& store, const memory::Label& label) {
  Result<storage::Tree> tree = storage::Tree::open(label.scope, storage::Tree::Access::as_permitted);
  if (!tree) return std::string();
  const std::size_t size = store.text(label.written).value_or("").size();
  std::string by_identity;
  std::string by_content;
  TRY(tree->walk("", [&](const std::string& path, unsigned char type) -> Result<bool> {
    if (type != DT_REG) return by_identity.empty() && file_name(path) != ".git";
    if (!label.item_identity.empty() &&
        storage::identity_of(join_path(label.scope, path)) == label.item_identity) {
      by_identity = path;
    } else if (by_content.empty() && size > 0 && TRY(tree->node(path)).size == size &&
               tree->digest(path).value_or("") == label.written) {
      by_content = path;
    }
    return false;
  }));
  return by_identity.empty() ? by_content : by_identity;
}

}  // namespace

bool needs_label(const Stage& stage, const Change& change) {
  return change.memory && change.after.node.is_leaf() && !stage.header().taint.empty();
}

memory::Label staged_label(const Stage& stage, const Change& change) {
  return {.kind = memory::MemoryKind::workspace,
          .scope = stage.header().roots.at(change.root),
          .item = change.path,
          .sources = stage.header().taint,
          .run = stage.header().run,
          .time = from_millis(stage.header().started / 1'000'000),
          .written_link = change.after.node.type == storage::NodeType::link,
          .reviewed_link = change.before.node.type == storage::NodeType::link};
}

Status label_due_memory(const Stage& stage) {
  const memory::MemoryLabels store = store_of(stage);
  std::vector<memory::Label> labels;
  for (std::size_t index = 0; index < stage.changes().size(); ++index) {
    const Change& change = stage.changes()[index];
    if (change.state != ChangeState::due || change.conflict || !needs_label(stage, change)) continue;
    memory::Label label = staged_label(stage, change);
    if (labels.empty()) TRY(follow_renames(store, label.scope));
    storage::Tree staged = TRY(storage::Tree::open(stage.folder()));
    storage::Tree host = TRY(storage::Tree::open(label.scope));
    label.state = memory::LabelState::visible;
    label.written = TRY(memory::keep_memory_text(store, staged, stage.staged_slot(index)));
    label.reviewed = TRY(memory::keep_memory_text(store, host, change.path));
    label.scope_identity = storage::identity_of(label.scope);
    label.item_identity = storage::identity_of(join_path(stage.folder(), stage.staged_slot(index)));
    labels.push_back(std::move(label));
  }
  return store.put(labels);
}

Status unlabel_unapplied_memory(const Stage& stage) {
  const memory::MemoryLabels store = store_of(stage);
  std::vector<memory::Label> needless;
  for (const Change& change : stage.changes()) {
    if (change.state != ChangeState::waiting || !needs_label(stage, change)) continue;
    storage::Tree host = TRY(storage::Tree::open(stage.header().roots.at(change.root)));
    const std::string present = TRY(host.node(change.path)).is_leaf() ? TRY(host.digest(change.path)) : "";
    for (memory::Label& label : TRY(store.list(memory::MemoryKind::workspace, host.root()))) {
      if (label.item == change.path && label.run == stage.header().run && label.reviewed == present) {
        needless.push_back(std::move(label));
      }
    }
  }
  return store.remove(needless);
}

Result<std::vector<memory::Label>> labels_in_view(const memory::MemoryLabels& store,
                                                  const std::string& workspace) {
  std::vector<memory::Label> labels = TRY(store.list(memory::MemoryKind::workspace));
  if (labels.empty()) return labels;
  const std::string identity = storage::identity_of(workspace);
  // The whole scope counts, not just the file's path: the file may have been renamed within it.
  std::erase_if(labels, [&](const memory::Label& label) {
    const bool may_have_moved_here =
        is_within(workspace, label.scope) && !exists(join_path(label.scope, label.item));
    return !is_within(join_path(label.scope, label.item), workspace) && !may_have_moved_here &&
           label.scope_identity != identity;
  });
  return labels;
}

Status follow_renames(const memory::MemoryLabels& store, const std::string& workspace) {
  const std::string identity = storage::identity_of(workspace);
  for (const memory::Label& label : TRY(store.list(memory::MemoryKind::workspace))) {
    memory::Label moved = label;
    if (!identity.empty() && label.scope_identity == identity) moved.scope = workspace;
    if (!exists(join_path(moved.scope, moved.item))) {
      std::string item = TRY(find_renamed(store, moved));
      if (!item.empty()) moved.item = std::move(item);
    }
    if (moved.id() == label.id()) continue;
    TRY(store.put({moved}));
    TRY(store.remove({label}));
  }
  return {};
}

}  // namespace cofferdam::workspace
