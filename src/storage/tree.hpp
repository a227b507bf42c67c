// A folder tree that an agent may have written. Every step is taken by descriptor and follows no symlink, and
// nothing but a regular file is ever opened.
#pragma once

#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/os/fd.hpp"
#include "base/os/files.hpp"

namespace cofferdam::storage {

/// `other` is a socket, a device or an overlay's whiteout. None of them is ever carried anywhere.
enum class NodeType : std::uint8_t { none, file, link, pipe, folder, other };

constexpr std::array<std::string_view, 6> enum_names(NodeType /*type*/) {
  return {"none", "file", "link", "pipe", "folder", "other"};
}
constexpr std::string_view name_of(NodeType type) {
  return enum_names(type).at(static_cast<std::size_t>(type));
}

struct Node {
  NodeType type = NodeType::none;
  mode_t mode = 0;  ///< Permission bits.
  std::uint64_t size = 0;
  std::uint64_t inode = 0;
  std::int64_t modified = 0;  ///< Nanoseconds, like `changed`.
  std::int64_t changed = 0;
  std::uint64_t links = 0;

  static Node from(const struct stat& status);
  [[nodiscard]] bool exists() const { return type != NodeType::none; }
  [[nodiscard]] bool is_folder() const { return type == NodeType::folder; }
  /// Whether it is something other than a folder.
  [[nodiscard]] bool is_leaf() const { return exists() && !is_folder(); }
  /// Not written since. Leaves out `inode` and `changed`, which our own copying and linking move.
  [[nodiscard]] bool same_version(const Node& other) const;
};

timespec to_timespec(std::int64_t nanoseconds);

/// A name in an open folder. The descriptor is good until its tree is next used.
struct Place {
  int folder = -1;
  std::string name;
};

/// Paths are relative to the root, which is "". The folders of the last path stay open, so going through
/// paths in order is fast. Not thread-safe.
class Tree {
 public:
  static constexpr std::size_t max_depth = 256;
  /// `insist` lends the owner's permissions to a file or folder that lacks them, for as long as it is in use.
  enum class Access : std::uint8_t { as_permitted, insist };

  static Result<Tree> open(const std::string& root, Access access = Access::insist);
  /// For a folder that is open. `name` stands for it in messages.
  static Result<Tree> adopt(Fd folder, const std::string& name);
  Tree(Tree&&) noexcept = default;
  ~Tree() { leave(0); }

  [[nodiscard]] const std::string& root() const { return root_; }
  /// Of type `none` if the path is absent or leads through something that is no folder.
  Result<Node> node(const std::string& path);
  Result<std::vector<FolderEntry>> list(const std::string& path);
  /// For looking at `path`.
  Result<Place> find(const std::string& path);
  /// For adding or removing `path`. Makes its folder if that is missing.
  Result<Place> prepare(const std::string& path);

  Result<Fd> open_regular(const std::string& path);
  /// A file's content or a link's target; empty for other types.
  Result<std::string> read(const std::string& path, std::size_t limit);
  /// SHA-256 of what `read` gives, whatever its size.
  Result<std::string> digest(const std::string& path);
  Status set_mode(const std::string& path, mode_t mode);
  Status set_modified(const std::string& path, std::int64_t nanoseconds);
  /// Whether an overlay marked this folder as replacing the one below it.
  Result<bool> is_opaque(const std::string& path);

  /// Visits all that lies below `path` in order of name, a folder before its content. The visitor returns
  /// whether to enter a folder. One that may not be listed is an error, or is passed over `as_permitted`.
  using Visitor = std::function<Result<bool>(const std::string& path, unsigned char type)>;
  Status walk(const std::string& path, const Visitor& visit);

 private:
  struct Level {
    std::string name;
    Fd folder;
    mode_t mode = 0;  ///< As it was found.
    mode_t lent = 0;
    bool ours = false;
  };

  Tree(std::string root, Access access) : root_(std::move(root)), access_(access) {}
  Status push(std::string name, Fd folder);
  void lend(Level& level, mode_t needed) const;
  Result<int> enter(std::string_view folder, bool to_write);
  void leave(std::size_t depth);

  std::string root_;
  Access access_;
  std::vector<Level> levels_;
};

/// Copies a file, link or FIFO with its mode and time to a name that is free. Holes stay holes.
Status copy_leaf(Tree& from, const std::string& path, const Place& to);
/// Whether two paths hold the same type of thing with the same content.
Result<bool> same_content(Tree& left, const std::string& left_path, Tree& right,
                          const std::string& right_path);
/// Makes the content of the regular files among `paths` outlive a loss of power.
Status sync_files(Tree& tree, const std::vector<std::string>& paths);
/// Device, inode and time of birth, which a rename does not change. Empty if the path cannot be reached.
std::string identity_of(const std::string& path);

}  // namespace cofferdam::storage
