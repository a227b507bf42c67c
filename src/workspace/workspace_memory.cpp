#include "workspace/workspace_memory.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/encoding.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cofferdam::workspace {
namespace {

MemoryLabels store_of(const Stage& stage) {
  return MemoryLabels({stage.state(), stage.header().owner});
}

/// Where the file of a label is now; empty if it is nowhere in its workspace.
Result<std::string> find_renamed(const MemoryLabels& store, const Label& label) {
  Result<Tree> tree = Tree::open(label.scope, Tree::Access::as_permitted);
  if (!tree) return std::string();
  const std::size_t size = store.text(label.written).value_or("").size();
  std::string by_identity;
  std::string by_content;
  TRY(tree->walk("", [&](const std::string& path, unsigned char type) -> Result<bool> {
    if (type != DT_REG) return by_identity.empty() && file_name(path) != ".git";
    if (!label.item_identity.empty() && identity_of(join_path(label.scope, path)) == label.item_identity) {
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

Label staged_label(const Stage& stage, const Change& change) {
  return {.kind = MemoryKind::workspace,
          .scope = stage.header().roots.at(change.root),
          .item = change.path,
          .sources = stage.header().taint,
          .run = stage.header().run,
          .time = from_millis(stage.header().started / 1'000'000),
          .written_link = change.after.node.type == NodeType::link,
          .reviewed_link = change.before.node.type == NodeType::link};
}

Status label_due_memory(const Stage& stage) {
  const MemoryLabels store = store_of(stage);
  std::vector<Label> labels;
  for (std::size_t index = 0; index < stage.changes().size(); ++index) {
    const Change& change = stage.changes()[index];
    if (change.state != ChangeState::due || change.conflict || !needs_label(stage, change)) continue;
    Label label = staged_label(stage, change);
    if (labels.empty()) TRY(follow_renames(store, label.scope));
    Tree staged = TRY(Tree::open(stage.folder()));
    Tree host = TRY(Tree::open(label.scope));
    label.state = LabelState::visible;
    label.written = TRY(keep_memory_text(store, staged, stage.staged_slot(index)));
    label.reviewed = TRY(keep_memory_text(store, host, change.path));
    label.scope_identity = identity_of(label.scope);
    label.item_identity = identity_of(join_path(stage.folder(), stage.staged_slot(index)));
    labels.push_back(std::move(label));
  }
  return store.put(labels);
}

Status unlabel_unapplied_memory(const Stage& stage) {
  const MemoryLabels store = store_of(stage);
  std::vector<Label> needless;
  for (const Change& change : stage.changes()) {
    if (change.state != ChangeState::waiting || !needs_label(stage, change)) continue;
    Tree host = TRY(Tree::open(stage.header().roots.at(change.root)));
    const std::string present = TRY(host.node(change.path)).is_leaf() ? TRY(host.digest(change.path)) : "";
    for (Label& label : TRY(store.list(MemoryKind::workspace, host.root()))) {
      if (label.item == change.path && label.run == stage.header().run && label.reviewed == present) {
        needless.push_back(std::move(label));
      }
    }
  }
  return store.remove(needless);
}

Result<std::vector<Label>> labels_in_view(const MemoryLabels& store, const std::string& workspace) {
  std::vector<Label> labels = TRY(store.list(MemoryKind::workspace));
  if (labels.empty()) return labels;
  const std::string identity = identity_of(workspace);
  // The whole scope counts, not just the file's path: the file may have been renamed within it.
  std::erase_if(labels, [&](const Label& label) {
    const bool may_have_moved_here =
        is_within(workspace, label.scope) && !exists(join_path(label.scope, label.item));
    return !is_within(join_path(label.scope, label.item), workspace) && !may_have_moved_here &&
           label.scope_identity != identity;
  });
  return labels;
}

Status follow_renames(const MemoryLabels& store, const std::string& workspace) {
  const std::string identity = identity_of(workspace);
  for (const Label& label : TRY(store.list(MemoryKind::workspace))) {
    Label moved = label;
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

Result<std::string> keep_memory_text(const MemoryLabels& store, Tree& tree, const std::string& path) {
  const Node node = TRY(tree.node(path));
  if (!node.is_leaf()) return std::string();
  if (node.size <= MemoryLabels::max_text)
    return store.keep_text(TRY(tree.read(path, MemoryLabels::max_text)));
  return store.keep_text(TRY(read_some(TRY(tree.open_regular(path)).get(), MemoryLabels::max_text)));
}

Status place_memory_text(const MemoryLabels& store, Tree& tree, const std::string& path,
                         const std::string& key, bool is_link) {
  const Node present = TRY(tree.node(path));
  if (key.empty() && !present.exists()) return {};
  const std::string text = TRY(store.text(key));
  const Place place = TRY(tree.prepare(path));
  if (key.empty() || present.is_folder()) TRY(remove_tree(place.folder, place.name));
  if (key.empty()) return {};

  const std::string draft = ".cofferdam-" + random_hex(16);
  Status status;
  if (is_link) {
    if (::symlinkat(text.c_str(), place.folder, draft.c_str()) != 0)
      status = fail_errno("cannot make a link");
  } else {
    const mode_t mode = present.type == NodeType::file ? present.mode & 0777 : 0644;
    const Fd file = TRY(open_beneath(place.folder, draft, O_WRONLY | O_CREAT | O_EXCL, mode));
    status = write_all(file.get(), text);
    if (status && ::fdatasync(file.get()) != 0) status = fail_errno("cannot sync");
  }
  if (status && ::renameat(place.folder, draft.c_str(), place.folder, place.name.c_str()) != 0) {
    status = fail_errno("cannot rename");
  }
  if (status) return {};
  ::unlinkat(place.folder, draft.c_str(), 0);
  return Failure(status.error().within(printable(join_path(tree.root(), path))));
}

}  // namespace cofferdam::workspace
