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
  std::uint64_t size = 0;  ///< For `empty`: the most that it holds, if not 0.
  /// For `writable` over an image: if `source` is empty, it first gets what the image has at `target`.
  bool is_volume = false;
  /// In place of `source`: a detached mount, which stays open until the launch.
  int tree = -1;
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
  /// In an image it is a link into our private folder, and not a mount, so that a package can replace it.
  bool replaceable = false;
};

struct Link {
  std::string path;
  std::string target;
};

/// The arguments of socket(2).
struct SocketKind {
  int domain = 0;
  int type = 0;
  int protocol = 0;

  friend bool operator==(const SocketKind&, const SocketKind&) = default;
};

struct Limits {
  std::optional<Millis> time;
  std::optional<std::uint64_t> memory;
  std::optional<std::uint64_t> processes;
  std::optional<double> cpus;
  std::optional<std::uint64_t> disk;  ///< What the run may add to the host's disk.
};

/// Ids inside, and the host's that they stand for.
struct IdRange {
  std::uint32_t inside = 0;
  std::uint32_t outside = 0;
  std::uint32_t count = 0;

  friend bool operator==(const IdRange&, const IdRange&) = default;
};

/// The first range of each list is the caller's own id. See plan/id_map.hpp.
struct IdMap {
  std::vector<IdRange> users;
  std::vector<IdRange> groups;

  [[nodiscard]] bool has_one_user() const { return users.size() == 1; }
  friend bool operator==(const IdMap&, const IdMap&) = default;
};

/// A root that is an image's, in place of the host's programs. Commands then have a user namespace of their
/// own, beneath the one that owns the network and the mounts, and may be root in it.
struct ImageRoot {
  std::string id;                   ///< The image's digest.
  std::vector<std::string> layers;  ///< Folders of the host's, lowest first.
  /// Takes the writes, with `work` beside it. With no layers it is the root itself, as in a build.
  std::string upper;
  std::string work;
  IdMap ids;
  std::string user;  ///< Of commands that name none: USER[:GROUP], by name or number.
  std::uint32_t user_id = 0;
  std::uint32_t group_id = 0;
  std::string host_home;  ///< Files that are meant for it go to the home of `user`.
  bool is_kept = false;
  bool read_only = false;
  bool setuid = false;  ///< Its setuid programs work, so no_new_privs is not set.
  /// A mount's target, and a second path at which it shows, with all that is mounted in it.
  std::optional<Link> alias;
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
  bool inner_user_namespace = true;  ///< With an image.
  bool limits = true;                ///< Of processors and disk.
  int max_landlock_abi = 1000;
};

/// A program that is itself a sandbox, and starts the guest. It is root in the sandbox's namespaces, and has
/// no file but itself, the sandbox's root at `/root`, `/proc`, `/dev/null`, an empty `/tmp` and `files`.
struct Launcher {
  std::string program;  ///< On the host. It must be static.
  std::vector<std::string> words;
  std::vector<File> files;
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
  std::string hostname = "cofferdam";
  std::optional<ImageRoot> image;
  std::optional<Launcher> launcher;  ///< Set by a back end.
  /// Those that will be asked for before the seal. A back end may open them together, and ahead of the
  /// mounts.
  std::vector<SocketKind> sockets;
};

}  // namespace cofferdam::sandbox
