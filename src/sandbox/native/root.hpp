// Builds the sandbox's root file system, from inside its new mount namespace.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/fd.hpp"
#include "base/worker/landlock.hpp"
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
  /// Makes the root read-only. With `pivot`, it becomes "/" and the host's mounts are let go.
  Status finish(bool pivot);
  /// How `path` inside can be named until `finish`.
  [[nodiscard]] std::string path_before_pivot(const std::string& path) const {
    return descriptor_path(root_.get()) + path;
  }
  /// What Landlock should allow.
  [[nodiscard]] const std::vector<Grant>& grants() const { return grants_; }

 private:
  explicit Root(const Spec& spec) : spec_(&spec) {}
  Status lay_etc();
  Status take(const Step& step);
  Status restrict_existing(const Step& step);
  Status pin(int folder, const std::string& name);
  Result<Fd> new_mount(const Step& step) const;
  Result<Fd> open_folder(const std::string& path, bool may_create) const;
  Result<Fd> open_target(const std::string& path, bool is_folder, bool may_create) const;
  Status write_new(const File& file) const;
  std::string next_private_path(std::string_view folder);

  const Spec* spec_;
  Fd root_;
  Fd etc_;  ///< Its overlay, if it has one.
  std::vector<Grant> grants_;
  unsigned private_paths_ = 0;
  bool pinned_ = false;
};

}  // namespace cofferdam::sandbox
