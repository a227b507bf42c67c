// Work on files that belong to the caller's subordinate ids. A worker does each job as root of a user
// namespace, shut into the one folder.
#pragma once

#include <string>
#include <vector>
#include "base/clock.hpp"
#include "base/os/fd.hpp"
#include "image/layers/archive.hpp"
#include "sandbox/plan/id_map.hpp"

namespace cofferdam::image {

sandbox::SubordinateIds callers_ids();

/// Equal for maps that give every file the same owner on the host. Safe as a file name.
std::string key_of(const sandbox::IdMap& ids);

/// Not thread-safe.
class Owner {
 public:
  explicit Owner(sandbox::IdMap ids = callers_ids().map()) : ids_(std::move(ids)) {}

  [[nodiscard]] const sandbox::IdMap& ids() const { return ids_; }
  /// Made at the first call, and borrowed.
  Result<int> user_namespace();

  /// Makes `folder`, which stays the caller's.
  Result<Unpacked> unpack(const std::string& blob, const std::string& folder);
  /// Makes the file `archive`.
  Status pack(const std::string& folder, const std::string& archive);
  /// As `remove_tree`. The folder itself must be the caller's.
  Status remove(const std::string& folder);
  /// Gives the caller what has been made for, or handed to, another user in `folder` since that time.
  Status take_back(const std::string& folder, Time since);
  /// Takes a run's mount points and links out of a root that stays. `made` is as in `sandbox::Applied`.
  Status tidy(const std::string& root, const std::vector<std::string>& made);

 private:
  template <class Request>
  Result<typename Request::Reply> ask(const std::string& folder, const Request& request,
                                      const std::vector<int>& files = {});

  sandbox::IdMap ids_;
  Fd namespace_;
};

/// Makes a folder that every user inside can enter, whatever the umask. One that exists stays as it is.
Status make_open_folder(const std::string& path);

/// A folder of the caller's that is removed, whoever owns its content, when this is destroyed. If the process
/// is killed first, the next one that is made in the same area removes it.
class Scratch {
 public:
  static Result<Scratch> make(const std::string& area);
  Scratch(Scratch&&) noexcept = default;
  ~Scratch();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  Scratch(std::string path, Fd lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  std::string path_;
  Fd lock_;
};

}  // namespace cofferdam::image
