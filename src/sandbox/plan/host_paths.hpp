// Showing paths of the host inside: folders that the config names, and the installation of the command.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::sandbox {

/// A path with its symlinks followed.
struct Traced {
  std::string real;
  std::vector<Link> links;  ///< Those that were followed, in order.
};
Result<Traced> trace_path(const std::string& path);

/// Refuses a folder that would put the user's keys or the machine itself in reach. `folder` has no symlinks.
Status check_shareable(const std::string& folder, const Environment& host);

/// Adds mounts and links to a spec. A symlink in a folder that the sandbox can write may have been left by an
/// earlier run, so it never decides what is mounted.
class HostPaths {
 public:
  /// `writable_by_others` are folders that this sandbox does not see, and a related one can write.
  HostPaths(Spec& spec, const Environment& host, std::vector<std::string> writable,
            std::vector<std::string> writable_by_others)
      : spec_(spec),
        host_(host),
        writable_(std::move(writable)),
        writable_by_others_(std::move(writable_by_others)) {}

  Status share(const std::string& path, MountKind kind, Purpose purpose = Purpose::configured);
  /// Read-only, at `path` itself and not where its symlinks lead, so that files can be put beside it.
  Status share_in_place(const std::string& path);
  /// At `target`, over an image.
  Status share_at(const std::string& path, const std::string& target, MountKind kind);
  /// Its mount has no upper layer yet, and no source if the host has no such folder.
  Status share_cache(const std::string& path);
  Status hide(const std::string& path);
  /// Mounts what `name` needs in order to run, its interpreter included: its own installation, read-only, and
  /// never a folder that is shared with other things, such as the home. Does nothing if it is not found.
  void add_program(const std::string& name);
  /// The same for a link that the sandbox could have written, which leads only into a version manager.
  /// Returns the program that it leads to on the host, if that stays out of sight.
  std::optional<std::string> add_projects_program(const std::string& path);

 private:
  [[nodiscard]] bool is_writable(const std::string& path) const;
  [[nodiscard]] bool is_shown(const std::string& path) const;
  [[nodiscard]] std::vector<std::string> installation_of(const std::string& file) const;
  void add_program_file(const std::string& path, bool named_by_user, int depth);
  [[nodiscard]] Result<Traced> trace_shareable(const std::string& path, MountKind kind) const;
  /// Covers `real` in the mounts that show it at another path than its own.
  void hide_where_moved(const std::string& real);
  void add_links(const std::vector<Link>& links);

  Spec& spec_;
  const Environment& host_;
  std::vector<std::string> writable_;
  std::vector<std::string> writable_by_others_;
};

}  // namespace cofferdam::sandbox
