// What a sandbox is to hold. Plain data: it can be built, printed and tested without a kernel.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::sandbox {

enum class MountKind {
  read_only,  ///< `source`, with its submounts.
  writable,   ///< `source` itself: writes reach the host at once.
  mediated,   ///< `source`, read-only. A process outside makes the writes; see workspace/live/mediator.hpp.
  staged,     ///< `source` through an overlay (userxattr) whose changes go to `upper`.
  empty,      ///< A private, writable tmpfs.
  hidden,     ///< Covers whatever is at `target`, if anything is.
  guarded,    ///< Makes what is at `target` read-only, a symlink itself included, and pins its parents.
  pinned,     ///< Leaves the folder at `target` writable, but it cannot be renamed or removed.
};

/// Why a mount is there. The gate scans all but `system` for credentials.
enum class Purpose { system, program, workspace, home, configured };

struct Mount {
  MountKind kind;
  Purpose purpose;
  std::string target;  ///< Inside. Mounts are made parents first, and in order where targets are equal.
  std::string source;  ///< On the host, with symlinks resolved. One that appears later stops the launch.
  std::string upper;   ///< For `staged`: two empty folders on one file system.
  std::string work;
};

/// A package cache of the host's, beneath a layer that takes the writes and is never applied.
inline bool is_cache(const Mount& mount) {
  return mount.kind == MountKind::staged && mount.purpose == Purpose::program;
}

/// A file made for this run. If its folder is a private tmpfs it is written there, and the command may change
/// it. In a folder of the host's it is mounted over the path, which must then exist.
struct File {
  std::string path;
  std::string content;
  mode_t mode = 0644;
  /// For settings that the command goes on to change: write it even in a kept home, unless one is there.
  bool seed = false;
};

struct Link {
  std::string path;
  std::string target;
};

struct Limits {
  std::optional<Millis> time;
  std::optional<std::uint64_t> memory;
  std::optional<std::uint64_t> processes;
};

/// The kernel layers. Nothing in the program turns one off: tests do, to see the gate refuse.
struct Layers {
  bool user_namespace = true;
  bool mount_namespace = true;
  bool pid_namespace = true;
  bool network_namespace = true;
  bool ipc_namespace = true;
  bool uts_namespace = true;
  bool cgroup_namespace = true;
  bool pivot_root = true;
  bool drop_capabilities = true;
  bool no_new_privileges = true;
  bool seccomp = true;
  bool landlock = true;
  bool close_descriptors = true;
  int max_landlock_abi = 1000;
};

struct Spec {
  std::vector<Mount> mounts;  ///< Beside /proc, /dev and /etc, which are always made.
  std::vector<File> files;
  Variables variables;    ///< The command's whole environment.
  std::string home;       ///< Inside; the same path as the user's own.
  std::string directory;  ///< Where commands start.
  Limits limits;
  Layers layers;
  std::vector<Link> links;
  /// A folder of the host's that never changes. /etc shows what it holds, beneath the run's own files.
  std::string etc;
};

}  // namespace cofferdam::sandbox
