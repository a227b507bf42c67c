#include "workspace/stage/git_masks.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/git/layout.hpp"

namespace cofferdam::workspace {
namespace {

/// A search that parses nothing, and spares most starts the worker.
bool may_list_any(int index, std::size_t size, const std::vector<std::string>& paths) {
  if (size < 8) return false;
  void* const mapped = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, index, 0);
  if (mapped == MAP_FAILED) return true;
  const auto holds = [&](const std::string& text) {
    return ::memmem(mapped, size, text.data(), text.size());
  };
  // Version 4 does not spell its paths out.
  const bool found =
      static_cast<const char*>(mapped)[7] == 4 || std::ranges::any_of(paths, [&](const std::string& path) {
        return holds(path + '\0') != nullptr || holds(path + '/') != nullptr;
      });
  ::munmap(mapped, size);
  return found;
}

std::string stamp_of_index(const storage::Node& node) {
  return fmt::format("{}:{}:{}", node.inode, node.size, node.changed);
}

/// The next version of an index, written under the name by which git itself locks one.
class IndexDraft {
 public:
  static Result<IndexDraft> open(storage::Tree& tree, const std::string& index, std::string_view ending) {
    const storage::Place place = TRY(tree.prepare(index));
    IndexDraft draft(TRY(duplicate(place.folder)), place.name, ending);
    draft.file_ = TRY(open_beneath(draft.folder_.get(), draft.draft_, O_WRONLY | O_CREAT | O_EXCL));
    return draft;
  }
  IndexDraft(IndexDraft&&) noexcept = default;
  ~IndexDraft() {
    if (file_) ::unlinkat(folder_.get(), draft_.c_str(), 0);
  }

  [[nodiscard]] int fd() const { return file_.get(); }

  /// Git compares the index's own time with those that it holds, so that must not move.
  Status publish(const storage::Node& former) {
    const timespec times[] = {{0, UTIME_OMIT}, storage::to_timespec(former.modified)};
    if (::fchmod(fd(), former.mode & 0666) != 0 || ::futimens(fd(), times) != 0 ||
        ::renameat(folder_.get(), draft_.c_str(), folder_.get(), name_.c_str()) != 0) {
      return fail_errno("cannot write git's index");
    }
    file_.reset();
    return {};
  }

 private:
  IndexDraft(Fd folder, std::string name, std::string_view ending)
      : folder_(std::move(folder)), name_(std::move(name)), draft_(name_ + std::string(ending)) {}

  Fd folder_;
  std::string name_;
  std::string draft_;
  Fd file_;
};

/// Where the index that the run uses lies.
std::string folder_of_masked(const Stage& stage, std::size_t root) {
  return stage.header().live ? stage.header().roots.at(root) : join_path(stage.folder(), Stage::upper(root));
}

Result<IndexDraft> open_draft(const Stage& stage, storage::Tree& tree, const std::string& index) {
  if (stage.header().live) return IndexDraft::open(tree, index, ".lock");
  // In the stage, the lock's name may be taken by what the run left.
  const storage::Place left = TRY(tree.prepare(index + stage.header().scratch));
  ::unlinkat(left.folder, left.name.c_str(), 0);
  return IndexDraft::open(tree, index, stage.header().scratch);
}

/// A split index keeps most of its entries in other files, where they cannot be marked.
Status require_not_shared(storage::Tree& host, const std::string& index,
                          const std::vector<std::string>& paths) {
  for (const FolderEntry& entry : TRY(host.list(parent_path(index)))) {
    if (!entry.name.starts_with("sharedindex.")) continue;
    const std::string shared = join_path(parent_path(index), entry.name);
    if (may_list_any(TRY(host.open_regular(shared)).get(), TRY(host.node(shared)).size, paths))
      return refuse("git's index is split; run `git update-index --no-split-index`, and remove {}",
                    printable(join_path(host.root(), shared)));
  }
  return {};
}

Status mask_in_index(Stage& stage, Mask mask, const std::vector<std::string>& hidden) {
  storage::Tree host = TRY(storage::Tree::open(stage.header().roots.at(mask.root)));
  const storage::Node node = TRY(host.node(mask.index));
  if (node.type != storage::NodeType::file) return {};
  TRY(require_not_shared(host, mask.index, hidden));
  if (!may_list_any(TRY(host.open_regular(mask.index)).get(), node.size, hidden)) return {};

  storage::Tree target = TRY(storage::Tree::open(folder_of_masked(stage, mask.root)));
  IndexDraft draft = TRY(open_draft(stage, target, mask.index));
  // The overlay shows the modes of its upper folders.
  for (std::string at = parent_path(mask.index); !at.empty() && !stage.header().live; at = parent_path(at))
    TRY(target.set_mode(at, TRY(host.node(at)).mode));
  mask.paths = TRY(stage.git().mark(TRY(host.open_regular(mask.index)).get(), draft.fd(), hidden));
  if (mask.paths.empty()) return {};
  // The marks are on record before they reach the host.
  if (stage.header().live) {
    TRY(stage.add_mask(std::move(mask)));
    return draft.publish(node);
  }
  TRY(draft.publish(node));
  mask.stamp = stamp_of_index(TRY(target.node(mask.index)));
  return stage.add_mask(std::move(mask));
}

}  // namespace

Result<std::vector<std::string>> mask_hidden_paths(Stage& stage, const std::vector<std::string>& hidden) {
  const std::vector<std::string> roots = stage.header().roots;
  std::map<std::string, std::vector<std::string>> by_git_folder;
  std::vector<std::string> in_checkouts;
  for (const std::string& path : hidden) {
    // A hidden submodule is an entry of the repository above it.
    for (std::string at = parent_path(path); is_within(at, roots.front()) && path != "/";
         at = parent_path(at)) {
      const std::optional<std::string> git_folder = git_folder_of(View(), at);
      if (!git_folder && at != roots.front()) continue;
      in_checkouts.push_back(relative_path(path, at));
      if (git_folder) by_git_folder[*git_folder].push_back(in_checkouts.back());
      break;
    }
  }
  for (const auto& [git_folder, paths] : by_git_folder) {
    for (std::size_t root = 0; root < roots.size(); ++root) {
      if (!is_within(git_folder, roots[root])) continue;
      const Mask mask{.root = root, .index = relative_path(join_path(git_folder, "index"), roots[root])};
      if (const Status masked = mask_in_index(stage, mask, paths); !masked) {
        return Failure(masked.error().within(
            fmt::format("cannot keep git from taking the hidden {} for changed", printable(paths.front()))));
      }
    }
  }
  return in_checkouts;
}

void drop_untouched_masks(const Stage& stage) {
  if (stage.header().live) return;
  for (const Mask& mask : stage.header().masks) {
    Result<storage::Tree> upper = storage::Tree::open(folder_of_masked(stage, mask.root));
    if (!upper || stamp_of_index(upper->node(mask.index).value_or(storage::Node())) != mask.stamp) continue;
    for (std::string at = mask.index; !at.empty(); at = parent_path(at)) {
      const Result<storage::Place> place = upper->prepare(at);
      if (!place || ::unlinkat(place->folder, place->name.c_str(), at == mask.index ? 0 : AT_REMOVEDIR) != 0)
        break;
    }
  }
}

Result<std::map<std::string, std::string>> unmask_hidden_paths(const Stage& stage) {
  drop_untouched_masks(stage);
  std::map<std::string, std::string> spoiled;
  for (const Mask& mask : stage.header().masks) {
    storage::Tree tree = TRY(storage::Tree::open(folder_of_masked(stage, mask.root)));
    const storage::Node node = TRY(tree.node(mask.index));
    if (node.type != storage::NodeType::file) continue;
    IndexDraft draft = TRY(open_draft(stage, tree, mask.index));
    const auto harmed = stage.git().unmark(TRY(tree.open_regular(mask.index)).get(), draft.fd(), mask.paths);
    if (!harmed && harmed.error().fault != Fault::bad_input) return Failure(harmed.error());
    if (harmed) TRY(draft.publish(node));
    if (!harmed || !harmed->empty()) {
      spoiled.emplace(join_path(stage.header().roots[mask.root], mask.index),
                      (harmed ? *harmed : mask.paths).front());
    }
  }
  return spoiled;
}

Status unmask_copy(const Stage& stage, const std::string& index, const std::string& slot) {
  for (const Mask& mask : stage.header().masks) {
    if (join_path(stage.header().roots[mask.root], mask.index) != index) continue;
    storage::Tree store = TRY(storage::Tree::open(stage.folder()));
    const storage::Node node = TRY(store.node(slot));
    if (node.type != storage::NodeType::file) continue;
    TRY(remove_tree(join_path(store.root(), slot + ".draft")));
    IndexDraft draft = TRY(IndexDraft::open(store, slot, ".draft"));
    const auto harmed = stage.git().unmark(TRY(store.open_regular(slot)).get(), draft.fd(), mask.paths);
    if (!harmed && harmed.error().fault != Fault::bad_input) return Failure(harmed.error());
    if (harmed) TRY(draft.publish(node));
  }
  return {};
}

}  // namespace cofferdam::workspace
