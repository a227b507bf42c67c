// Files and folders. A failure carries errno in `Error::code`.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/os/fd.hpp"

namespace cofferdam {

/// O_CLOEXEC is added to `flags` everywhere.
Result<Fd> open_file(const std::string& path, int flags, mode_t mode = 0600);
/// Opens `path` beneath the folder `root`, following no symlink at any step. "" is the root itself.
Result<Fd> open_beneath(int root, const std::string& path, int flags, mode_t mode = 0600);

Result<std::string> read_file(const std::string& path, std::size_t limit = std::size_t{64} << 20);

enum class Durability { cached, synced };
/// Publishes by write, sync and rename, so a reader sees the old content or the new.
Status write_file(const std::string& path, std::string_view content, mode_t mode = 0600,
                  Durability durability = Durability::synced);

/// Of the path itself, not of a symlink's target. Nothing if it cannot be reached.
std::optional<struct stat> status_of(const std::string& path);
/// True for a dangling symlink too.
bool exists(const std::string& path);
/// Follows symlinks.
bool is_folder(const std::string& path);
Result<std::string> real_path(const std::string& path);
Result<std::string> read_link(int folder, const std::string& path);

Status make_folders(const std::string& path, mode_t mode = 0700);
/// Removes a file or a tree, read-only folders too, following no symlink. An absent path is fine.
Status remove_tree(const std::string& path);
Status remove_tree(int folder, const std::string& name);

struct FolderEntry {
  std::string name;
  unsigned char type;  ///< DT_REG, DT_DIR and so on; never DT_UNKNOWN.
};
/// Sorted by name, without "." and "..". The descriptor may be O_PATH.
Result<std::vector<FolderEntry>> list_folder(int folder);
Result<std::vector<FolderEntry>> list_folder(const std::string& path);

enum class LockWait { block, give_up };
/// An exclusive lock, held until the descriptor closes. Giving up is `Fault::refused`. Makes the file.
Result<Fd> lock_file(const std::string& path, LockWait wait = LockWait::block);

/// A private folder that is removed with its content when this is destroyed.
class TempFolder {
 public:
  static Result<TempFolder> make(const std::string& parent = "/tmp");
  TempFolder(TempFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  ~TempFolder();
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  explicit TempFolder(std::string path) : path_(std::move(path)) {}
  std::string path_;
};

}  // namespace cofferdam
