// The user's images. skopeo fetches them; their layers are verified, unpacked once by a confined worker, and
// shared by every run. docs/reference/images.md describes the folder.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/environment.hpp"
#include "image/store/image.hpp"

namespace cofferdam::image {

/// Takes output as it comes, on the caller's thread, in whole lines. It may hold anything. An error cancels
/// the work. May be empty.
using Progress = std::function<Status(std::string_view text)>;

struct PullOptions {
  Progress progress;
  std::string login;  ///< "USER:PASSWORD" for this pull, in place of skopeo's own logins.
};

/// Holds nothing open; safe from any thread and process. A `reference` is a name, an id, 12 or more digits of
/// its start, or for `pull` and `obtain` a path (see `names_a_path`), which starts at `host.directory`. An
/// unknown image is bad input with the code ENOENT. After an error the store is as it was.
class Store {
 public:
  explicit Store(Environment host) : host_(std::move(host)) {}

  [[nodiscard]] Result<Image> find(std::string_view reference) const;
  /// Newest first.
  [[nodiscard]] Result<std::vector<Image>> list() const;

  /// Always asks the source. A registry on loopback may speak plain HTTP.
  Result<Image> pull(std::string_view reference, const PullOptions& options = {}) const;
  /// What the store has, or else `pull`. A path is read again if it has changed.
  Result<Image> obtain(std::string_view reference, const PullOptions& options = {}) const;
  /// Every image of a file that `docker save` wrote, under the names in it; or the one of an OCI archive.
  Result<std::vector<Image>> load(const std::string& archive, const Progress& progress = {}) const;
  /// Writes what `docker load` reads, to a file that does not exist yet.
  Status save(std::string_view reference, const std::string& archive) const;

  /// Takes `name` from any image that had it.
  Result<Image> tag(std::string_view reference, std::string_view name) const;

  struct Removed {
    std::vector<std::string> names;
    std::string id;  ///< Empty if the image stays, under its other names.
  };
  /// A name is taken off, and the image goes with its last one; an id takes it with all of them. Refuses with
  /// the code EBUSY to delete one that a run or a named sandbox stands on; with `force` it then loses its
  /// names and stays.
  Result<Removed> remove(std::string_view reference, bool force = false) const;

  [[nodiscard]] const Environment& host() const { return host_; }

 private:
  Environment host_;
};

}  // namespace cofferdam::image
