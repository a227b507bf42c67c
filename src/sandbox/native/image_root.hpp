// What `Root` needs when the root is an image's. Its files are hostile: a symlink there must not lead a mount
// into a folder of the host's, or over another mount.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/fd.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::sandbox {

/// The image's layers beneath its writable one, ready to be attached.
Result<Fd> mount_image(const ImageRoot& image);

/// Copies the folder `from` into `volume` with its owners, if the volume has never been used.
Status seed_volume(int from, int volume);

/// Follows the image's symlinks as a command would, and remembers where mounts have landed.
class ImagePaths {
 public:
  /// `root` is borrowed.
  explicit ImagePaths(int root) : root_(root) {}

  /// The path with no symlink in it, which need not exist. Within a mount, none is followed.
  [[nodiscard]] Result<std::string> resolve(const std::string& path, bool follow_last) const;
  /// Refuses a mount that a symlink has led over an earlier one.
  Status note_mount(const std::string& target, const std::string& resolved, bool is_scratch);
  /// Whether a resolved path lies on the image's own files.
  [[nodiscard]] bool is_images(const std::string& resolved) const;

 private:
  struct Placed {
    std::string target;
    std::string resolved;
    bool is_scratch;  ///< A tmpfs that the config asked for, into which a symlink may lead.
  };

  int root_;
  std::vector<Placed> placed_;
};

}  // namespace cofferdam::sandbox
