// Builds the sandbox's root file system, from inside its new mount namespace.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/fd.hpp"
#include "base/worker/landlock.hpp"
#include "sandbox/native/image_root.hpp"
#include "sandbox/plan/mount_plan.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::sandbox {

/// Sources and targets are opened following no symlink and mounted by descriptor, so nothing can redirect a
/// mount between the check and its use.
class Root {
 public:
  /// `spec` must outlive the result.
  static Result<Root> build(const Spec& spec, bool as_root);

  Status add_file(const File& file);
  /// Makes the root read-only, unless it is an image's. With `pivot`, it becomes "/" and the host's mounts
  /// are let go.
  Status finish(bool pivot);
  /// How `path` inside can be named until `finish`.
  [[nodiscard]] std::string path_before_pivot(const std::string& path) const {
    return descriptor_path(root_.get()) + place(path).value_or(path);
  }
  /// What Landlock should allow.
  [[nodiscard]] const std::vector<Grant>& grants() const { return grants_; }
  /// See `Applied::made`.
  [[nodiscard]] const std::vector<std::string>& made() const { return made_; }

 private:
  explicit Root(const Spec& spec) : spec_(&spec) {}
  Status fill_private_folder();
  Status lay_etc();
  /// Where `path` is, by an image's symlinks. `open_folder` and `open_target` take what this returns.
  [[nodiscard]] Result<std::string> place(const std::string& path, bool follow_last = true) const;
  Status note_made(int parent, const std::string& path);
  Status give_to_user(int folder, const std::string& name, const std::string& path) const;
  Status add_file_to_image(File file);
  Status link_in_image(const std::string& path, const std::string& target);
  Status finish_image();
  Status take(const Step& step);
  Status restrict_existing(const Step& step);
  Status pin(int folder, const std::string& name);
  Result<Fd> new_mount(const Step& step) const;
  Result<Fd> open_folder(const std::string& path, bool may_create);
  Result<Fd> open_target(const std::string& path, bool is_folder, bool may_create);
  Status write_new(const File& file);
  std::string next_private_path(std::string_view folder);

  const Spec* spec_;
  Fd root_;
  Fd etc_;  ///< Its overlay, if it has one.
  std::optional<ImagePaths> image_;
  std::vector<Fd> frames_;
  std::vector<std::string> made_;
  std::vector<Grant> grants_;
  unsigned private_paths_ = 0;
  bool pinned_ = false;
};

}  // namespace cofferdam::sandbox
