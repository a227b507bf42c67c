// The first life of PID 1 under the native back end: a fork of the supervisor that builds the sandbox from
// inside, confines itself and executes the guest. Until then it is alone there, and nothing of its memory
// outlives the exec.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ipc/channel.hpp"
#include "base/json/record.hpp"
#include "sandbox/plan/identity.hpp"
#include "sandbox/plan/spec.hpp"
#include "sandbox/protocol/messages.hpp"

namespace cofferdam::sandbox {

struct AddedFile : File {
  void fields(Shape& shape) {
    shape.field("path", path);
    shape.field("content", content);
    shape.field("mode", mode);
    shape.field("seed", seed);
    shape.field("replaceable", replaceable);
  }
};

struct AddFiles {
  static constexpr std::string_view verb = "files";
  using Reply = Done;
  std::vector<AddedFile> files;

  void fields(Shape& shape) { shape.field("files", files); }
};

/// The first request, if `Spec::sockets` lists any. The reply brings those that could be opened, and says
/// which.
struct OpenPlannedSockets : Done {
  static constexpr std::string_view verb = "sockets";
  using Reply = std::vector<std::uint32_t>;
};

/// With an image, only the supervisor can map the ids. The builder says `Done` when it may, and is then told
/// this.
struct IdsMapped {
  /// For want of a cgroup. An rlimit counts for each user, except on the user namespace that holds them all.
  std::optional<std::uint64_t> process_rlimit;

  void fields(Shape& shape) { shape.field("process_rlimit", process_rlimit); }
};

/// Comes with the root folder and the mount and user namespaces, a launcher's errors if there is one, and
/// then with descriptors that must stay open while the sandbox is in use.
struct SealedLayers {
  int landlock_abi = 0;
  std::vector<std::string> made;

  void fields(Shape& shape) {
    shape.field("landlock_abi", landlock_abi);
    shape.field("made", made);
  }
};

/// Comes with the guest's program. The next message on the channel is the guest's greeting.
struct Seal {
  static constexpr std::string_view verb = "seal";
  using Reply = SealedLayers;
  bool fix_affinity = false;

  void fields(Shape& shape) { shape.field("fix_affinity", fix_affinity); }
};

[[noreturn]] void run_builder(const Spec& spec, const Identity& identity, const Channel& supervisor);

}  // namespace cofferdam::sandbox
