// The sandbox's file system as a list of steps. Making the list touches no mount, so it can be printed and
// tested anywhere; sandbox/native/root.hpp carries it out.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sandbox/plan/spec.hpp"

namespace cofferdam::sandbox {

/// Ours, inside. Landlock grants nothing here, so the gate tests Landlock on what it holds.
inline constexpr const char* private_folder = "/run/.cofferdam";
inline constexpr const char* landlock_test_file = "/run/.cofferdam/file";
inline constexpr const char* landlock_test_socket = "/run/.cofferdam/socket";

/// Added to the name of an image's file while a link of ours stands in its place; see `File::replaceable`.
inline constexpr std::string_view set_aside_suffix = ".cofferdam-aside";

/// A `frame` is a tmpfs over an image, which holds other mounts and our files, and is then made read-only.
enum class Action { bind, device, overlay, tmpfs, frame, proc, terminals, link, cover, guard, pin };

struct Step {
  Action action;
  std::string target;
  std::string source;  ///< For `link`, what it points to.
  bool writable = false;
  /// Whether a missing target may be made. Never in a folder of the user's, where it would be left behind.
  bool may_create = false;
  std::string upper;
  std::string work;
  std::uint64_t size = 0;
  bool is_volume = false;
  int tree = -1;

  friend bool operator==(const Step&, const Step&) = default;
};

/// `as_root`: the kernel takes the sandbox's user for the owner of root's files, those in /proc among them.
std::vector<Step> plan_mounts(const Spec& spec, bool as_root);

/// The mount that shows `path`, leaving aside covers, guards and pins. Null for the sandbox's own root.
const Mount* mount_showing(const std::vector<Mount>& mounts, std::string_view path);

/// Where programs look for it: an image or the config may set HOME to another than its user's.
std::string home_inside(const Spec& spec);

/// Where a file that was planned for `path` lies inside. The home of an image's user is not the host's.
std::string path_inside(const Spec& spec, const std::string& path);

}  // namespace cofferdam::sandbox
