#include "base/os/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <memory>

#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam {

Result<Fd> open_file(const std::string& path, int flags, mode_t mode) {
  Fd file(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) return fail_errno("cannot open {}", printable(path));
  return file;
}

Result<Fd> open_beneath(int root, const std::string& path, int flags, mode_t mode) {
  open_how how{};
  how.flags = static_cast<unsigned>(flags | O_CLOEXEC);
  how.mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? mode & 07777 : 0;
  how.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS;
  Fd file(static_cast<int>(syscall(SYS_openat2, root, path.empty() ? "." : path.c_str(), &how, sizeof how)));
  if (!file) return fail_errno("cannot open {}", printable(path));
  return file;
}

Result<std::string> read_file(const std::string& path, std::size_t limit) {
  const Fd file = TRY(open_file(path, O_RDONLY));
  auto content = read_all(file.get(), limit);
  if (!content) return Failure(content.error().within(printable(path)));
  return content;
}

Status write_file(const std::string& path, std::string_view content, mode_t mode, Durability durability) {
  const std::string folder = parent_path(path).empty() ? "." : parent_path(path);
  const std::string draft = join_path(folder, ".draft-" + random_hex(12));
  const Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  const bool synced = durability == Durability::synced;
  if (!file || !write_all(file.get(), content) || (synced && fsync(file.get()) != 0) ||
      rename(draft.c_str(), path.c_str()) != 0) {
    Failure failure = fail_errno("cannot write {}", printable(path));
    unlink(draft.c_str());
    return failure;
  }
  if (synced && fsync(TRY(open_file(folder, O_RDONLY | O_DIRECTORY)).get()) != 0) {
    return fail_errno("cannot sync {}", printable(folder));
  }
  return {};
}

std::optional<struct stat> status_of(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

bool exists(const std::string& path) {
  return status_of(path).has_value();
}

bool is_folder(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

Result<std::string> real_path(const std::string& path) {
  char resolved[PATH_MAX];
  if (realpath(path.c_str(), resolved) == nullptr) return fail_errno("cannot find {}", printable(path));
  return resolved;
}

Result<std::string> read_link(int folder, const std::string& path) {
  char target[PATH_MAX];
  const ssize_t size = readlinkat(folder, path.c_str(), target, sizeof target);
  if (size < 0) return fail_errno("cannot read the link {}", printable(path));
  return std::string(target, static_cast<std::size_t>(size));
}

Status make_folders(const std::string& path, mode_t mode) {
  if (path.empty() || mkdir(path.c_str(), mode) == 0) return {};
  if (errno == ENOENT && parent_path(path) != path) {
    TRY(make_folders(parent_path(path), mode));
    if (mkdir(path.c_str(), mode) == 0) return {};
  }
  Failure failure = fail_errno("cannot make the folder {}", printable(path));
  return is_folder(path) ? Status() : failure;
}

Status remove_tree(const std::string& path) {
  return remove_tree(AT_FDCWD, path);
}

Status remove_tree(int folder, const std::string& name) {
  if (unlinkat(folder, name.c_str(), 0) == 0 || errno == ENOENT) return {};
  if (errno != EISDIR) return fail_errno("cannot remove {}", printable(name));
  if (unlinkat(folder, name.c_str(), AT_REMOVEDIR) == 0) return {};
  const Fd inner(openat(folder, name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!inner) return fail_errno("cannot open {}", printable(name));
  chmod(descriptor_path(inner.get()).c_str(), 0700);
  const auto entries = TRY(list_folder(inner.get()));
  for (const FolderEntry& entry : entries) TRY(remove_tree(inner.get(), entry.name));
  if (unlinkat(folder, name.c_str(), AT_REMOVEDIR) != 0 && errno != ENOENT) {
    return fail_errno("cannot remove {}", printable(name));
  }
  return {};
}

Result<std::vector<FolderEntry>> list_folder(int folder) {
  const Fd readable(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!readable) return fail_errno("cannot list a folder");
  std::vector<FolderEntry> entries;
  alignas(dirent64) char buffer[8192];
  while (const ssize_t size = getdents64(readable.get(), buffer, sizeof buffer)) {
    if (size < 0) return fail_errno("cannot list a folder");
    for (ssize_t at = 0; at < size;) {
      const auto* raw = reinterpret_cast<const dirent64*>(buffer + at);
      at += raw->d_reclen;
      FolderEntry entry{raw->d_name, raw->d_type};
      if (entry.name == "." || entry.name == "..") continue;
      if (struct stat status{}; entry.type == DT_UNKNOWN) {
        if (fstatat(folder, raw->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
        entry.type = IFTODT(status.st_mode);
      }
      entries.push_back(std::move(entry));
    }
  }
  std::ranges::sort(entries, {}, &FolderEntry::name);
  return entries;
}

Result<std::vector<FolderEntry>> list_folder(const std::string& path) {
  const Fd folder = TRY(open_file(path, O_RDONLY | O_DIRECTORY));
  return list_folder(folder.get());
}

Result<Fd> lock_file(const std::string& path, LockWait wait) {
  Fd file = TRY(open_file(path, O_RDWR | O_CREAT));
  while (flock(file.get(), wait == LockWait::block ? LOCK_EX : LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return refuse("{} is locked by another process", printable(path));
    if (errno != EINTR) return fail_errno("cannot lock {}", printable(path));
  }
  return file;
}

Result<TempFolder> TempFolder::make(const std::string& parent) {
  std::string path = join_path(parent, "cofferdam-XXXXXX");
  if (mkdtemp(path.data()) == nullptr) return fail_errno("cannot make a folder in {}", printable(parent));
  return TempFolder(std::move(path));
}

TempFolder::~TempFolder() {
  if (!path_.empty()) (void)remove_tree(path_);
}

}  // namespace cofferdam
