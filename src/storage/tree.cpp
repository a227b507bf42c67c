#include "storage/tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>

#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::storage {
namespace {

constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;
constexpr std::size_t read_step = std::size_t{256} << 10;

std::int64_t to_nanoseconds(const timespec& time) {
  // A file may claim any date at all.
  constexpr std::int64_t limit = INT64_MAX / nanoseconds_per_second - 1;
  return std::max(-limit, std::min<std::int64_t>(time.tv_sec, limit)) * nanoseconds_per_second +
         time.tv_nsec % nanoseconds_per_second;
}

int set_modified_at(const Place& place, std::int64_t nanoseconds) {
  const std::array<timespec, 2> times = {timespec{0, UTIME_OMIT}, to_timespec(nanoseconds)};
  return ::utimensat(place.folder, place.name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

NodeType node_type_of(mode_t mode) {
  if (S_ISREG(mode)) return NodeType::file;
  if (S_ISDIR(mode)) return NodeType::folder;
  if (S_ISLNK(mode)) return NodeType::link;
  return S_ISFIFO(mode) ? NodeType::pipe : NodeType::other;
}

Status copy_data(int from, int to, off_t size) {
  for (off_t at = 0; at < size;) {
    at = ::lseek(from, at, SEEK_DATA);
    if (at < 0 && errno == ENXIO) break;
    const off_t end = at < 0 ? -1 : ::lseek(from, at, SEEK_HOLE);
    if (end < 0 || ::lseek(to, at, SEEK_SET) < 0) return fail_errno("cannot seek");
    while (at < end) {
      const ssize_t sent = ::sendfile(to, from, &at, static_cast<std::size_t>(end - at));
      if (sent == 0) return fail("it shrank while it was copied");
      if (sent < 0 && errno != EINTR) return fail_errno("cannot write");
    }
  }
  if (::ftruncate(to, size) != 0) return fail_errno("cannot set its size");
  return {};
}

}  // namespace

timespec to_timespec(std::int64_t nanoseconds) {
  const timespec time{nanoseconds / nanoseconds_per_second, nanoseconds % nanoseconds_per_second};
  return time.tv_nsec >= 0 ? time : timespec{time.tv_sec - 1, time.tv_nsec + nanoseconds_per_second};
}

Node Node::from(const struct stat& status) {
  return {.type = node_type_of(status.st_mode),
          .mode = status.st_mode & 07777,
          .size = static_cast<std::uint64_t>(status.st_size),
          .inode = status.st_ino,
          .modified = to_nanoseconds(status.st_mtim),
          .changed = to_nanoseconds(status.st_ctim),
          .links = status.st_nlink};
}

bool Node::same_version(const Node& other) const {
  if (type != other.type || mode != other.mode) return false;
  return !is_leaf() || (size == other.size && modified == other.modified);
}

Result<Tree> Tree::open(const std::string& root, Access access) {
  Tree tree(root, access);
  // The root's own path was resolved before any agent ran, so a symlink in it now is a redirection.
  const Fd top = TRY(open_file("/", O_PATH | O_DIRECTORY));
  TRY(tree.push("", TRY(open_beneath(top.get(), relative_path(root, "/"), O_PATH | O_DIRECTORY))));
  return tree;
}

Result<Tree> Tree::adopt(Fd folder, const std::string& name) {
  Tree tree(name, Access::insist);
  TRY(tree.push("", std::move(folder)));
  return tree;
}

Status Tree::push(std::string name, Fd folder) {
  struct stat status{};
  if (::fstat(folder.get(), &status) != 0) return fail_errno("cannot examine {}", printable(name));
  levels_.push_back(
      {std::move(name), std::move(folder), status.st_mode & 07777, 0, status.st_uid == ::geteuid()});
  lend(levels_.back(), S_IRUSR | S_IXUSR);
  return {};
}

void Tree::lend(Level& level, mode_t needed) const {
  const mode_t missing = needed & ~(level.mode | level.lent);
  if (missing == 0 || !level.ours || access_ != Access::insist) return;
  if (::chmod(descriptor_path(level.folder.get()).c_str(), level.mode | level.lent | missing) == 0) {
    level.lent |= missing;
  }
}

void Tree::leave(std::size_t depth) {
  for (; levels_.size() > depth; levels_.pop_back()) {
    const Level& level = levels_.back();
    if (level.lent != 0) ::chmod(descriptor_path(level.folder.get()).c_str(), level.mode);
  }
}

Result<int> Tree::enter(std::string_view folder, bool to_write) {
  std::size_t depth = 1;
  for (std::string_view rest = folder; !rest.empty(); ++depth) {
    const std::string_view step = rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(rest.size(), step.size() + 1));
    if (depth < levels_.size() && levels_[depth].name == step) continue;
    leave(depth);
    if (step == "..") return bad_input("{} leaves its tree", printable(folder));
    if (depth > max_depth)
      return refuse("{} lies more than {} folders deep", printable(folder, 80), max_depth);
    std::string name(step);
    const int parent = levels_.back().folder.get();
    constexpr int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    Fd next(::openat(parent, name.c_str(), flags));
    if (!next && errno == ENOENT && to_write) {
      lend(levels_.back(), S_IWUSR);
      if (::mkdirat(parent, name.c_str(), 0777) == 0) next.reset(::openat(parent, name.c_str(), flags));
    }
    if (!next) return fail_errno("cannot enter {}", printable(join_path(root_, folder)));
    TRY(push(std::move(name), std::move(next)));
  }
  leave(depth);
  if (to_write) lend(levels_.back(), S_IWUSR);
  return levels_.back().folder.get();
}

Result<Place> Tree::find(const std::string& path) {
  return Place{TRY(enter(parent_path(path), false)), path.empty() ? "." : file_name(path)};
}

Result<Place> Tree::prepare(const std::string& path) {
  return Place{TRY(enter(parent_path(path), true)), file_name(path)};
}

Result<Node> Tree::node(const std::string& path) {
  const Result<Place> place = find(path);
  if (!place && (place.error().code == ENOENT || place.error().code == ENOTDIR)) return Node{};
  if (!place) return Failure(place.error());
  struct stat status{};
  if (::fstatat(place->folder, place->name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0)
    return Node::from(status);
  if (errno == ENOENT) return Node{};
  return fail_errno("cannot examine {}", printable(join_path(root_, path)));
}

Result<std::vector<FolderEntry>> Tree::list(const std::string& path) {
  return list_folder(TRY(enter(path, false)));
}

Result<Fd> Tree::open_regular(const std::string& path) {
  const Place place = TRY(find(path));
  constexpr int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  Fd file(::openat(place.folder, place.name.c_str(), flags | O_NOFOLLOW));
  struct stat status{};
  if (!file && errno == EACCES && access_ == Access::insist) {
    const Fd pinned(::openat(place.folder, place.name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    const std::string again = descriptor_path(pinned.get());
    if (::fstat(pinned.get(), &status) == 0 && S_ISREG(status.st_mode) &&
        ::chmod(again.c_str(), status.st_mode | S_IRUSR) == 0) {
      file.reset(::open(again.c_str(), flags));
      ::chmod(again.c_str(), status.st_mode);
    }
  }
  if (!file || ::fstat(file.get(), &status) != 0) {
    return fail_errno("cannot read {}", printable(join_path(root_, path)));
  }
  if (!S_ISREG(status.st_mode)) return fail("{} is no longer a file", printable(join_path(root_, path)));
  return file;
}

Result<std::string> Tree::read(const std::string& path, std::size_t limit) {
  const NodeType type = TRY(node(path)).type;
  if (type == NodeType::file) return read_all(TRY(open_regular(path)).get(), limit);
  if (type != NodeType::link) return std::string();
  const Place place = TRY(find(path));
  return read_link(place.folder, place.name);
}

Result<std::string> Tree::digest(const std::string& path) {
  if (TRY(node(path)).type != NodeType::file) return sha256_hex(TRY(read(path, 0)));
  const Fd file = TRY(open_regular(path));
  Sha256 hash;
  for (;;) {
    const std::string piece = TRY(read_some(file.get()));
    if (piece.empty()) return to_hex(hash.finish());
    hash.update(piece);
  }
}

Status Tree::set_mode(const std::string& path, mode_t mode) {
  const Place place = TRY(find(path));
  if (::fchmodat(place.folder, place.name.c_str(), mode, AT_SYMLINK_NOFOLLOW) == 0) return {};
  return fail_errno("cannot set the mode of {}", printable(join_path(root_, path)));
}

Status Tree::set_modified(const std::string& path, std::int64_t nanoseconds) {
  if (set_modified_at(TRY(find(path)), nanoseconds) == 0) return {};
  return fail_errno("cannot set the time of {}", printable(join_path(root_, path)));
}

Result<bool> Tree::is_opaque(const std::string& path) {
  char value = 0;
  const std::string folder = descriptor_path(TRY(enter(path, false)));
  if (::getxattr(folder.c_str(), "user.overlay.opaque", &value, 1) >= 0) return value == 'y';
  if (errno == ENODATA || errno == ENOTSUP) return false;
  return fail_errno("cannot examine {}", printable(join_path(root_, path)));
}

Status Tree::walk(const std::string& path, const Visitor& visit) {
  const Result<std::vector<FolderEntry>> entries = list(path);
  if (!entries) {
    const bool passed_over = entries.error().code == ENOENT || entries.error().code == EACCES;
    return passed_over && access_ == Access::as_permitted ? Status() : Failure(entries.error());
  }
  for (const FolderEntry& entry : *entries) {
    const std::string child = join_path(path, entry.name);
    if (TRY(visit(child, entry.type)) && entry.type == DT_DIR) TRY(walk(child, visit));
  }
  return {};
}

Status copy_leaf(Tree& from, const std::string& path, const Place& to) {
  const Node node = TRY(from.node(path));
  const mode_t mode = node.mode & 0777;
  const char* name = to.name.c_str();
  bool made = false;
  if (node.type == NodeType::link) {
    made = ::symlinkat(TRY(from.read(path, 0)).c_str(), to.folder, name) == 0;
  } else if (node.type == NodeType::pipe) {
    made =
        ::mkfifoat(to.folder, name, mode) == 0 && ::fchmodat(to.folder, name, mode, AT_SYMLINK_NOFOLLOW) == 0;
  } else {
    const Fd source = TRY(from.open_regular(path));
    const Fd copy(::openat(to.folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    const Status copied =
        copy ? copy_data(source.get(), copy.get(), static_cast<off_t>(node.size)) : Status();
    if (!copied) {
      ::unlinkat(to.folder, name, 0);
      return Failure(copied.error().within("cannot copy " + printable(path)));
    }
    made = copy && ::fchmod(copy.get(), mode) == 0;
  }
  if (!made || set_modified_at(to, node.modified) != 0) return fail_errno("cannot copy {}", printable(path));
  return {};
}

Result<bool> same_content(Tree& left, const std::string& left_path, Tree& right,
                          const std::string& right_path) {
  const Node one = TRY(left.node(left_path));
  const Node other = TRY(right.node(right_path));
  if (one.type != other.type || one.size != other.size) return false;
  if (one.type != NodeType::file) return TRY(left.read(left_path, 0)) == TRY(right.read(right_path, 0));
  const Fd first = TRY(left.open_regular(left_path));
  const Fd second = TRY(right.open_regular(right_path));
  for (std::size_t step = 4096;; step = read_step) {
    const std::string piece = TRY(read_some(first.get(), step));
    if (piece != TRY(read_some(second.get(), step))) return false;
    if (piece.empty()) return true;
  }
}

Status sync_files(Tree& tree, const std::vector<std::string>& paths) {
  // Each fsync costs a flush of the disk, while syncfs also waits for what other programs wrote.
  constexpr std::size_t most_one_by_one = 128;
  if (paths.size() > most_one_by_one) {
    const Fd root = TRY(open_file(tree.root(), O_RDONLY | O_DIRECTORY));
    if (::syncfs(root.get()) != 0) return fail_errno("cannot sync {}", printable(tree.root()));
    return {};
  }
  std::vector<Fd> files;
  for (const std::string& path : paths) {
    if (TRY(tree.node(path)).type != NodeType::file) continue;
    files.push_back(TRY(tree.open_regular(path)));
    ::sync_file_range(files.back().get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }
  for (const Fd& file : files) {
    if (::fdatasync(file.get()) != 0) return fail_errno("cannot sync a file in {}", printable(tree.root()));
  }
  return {};
}

std::string identity_of(const std::string& path) {
  struct statx status{};
  if (::statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &status) != 0) return {};
  return fmt::format("{}:{}:{}:{}.{}", status.stx_dev_major, status.stx_dev_minor, status.stx_ino,
                     status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

}  // namespace cofferdam::storage
