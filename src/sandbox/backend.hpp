// What holds a run. A back end turns a plan into a running guest; all else that a run does inside, it asks of
// the guest, and the gate believes neither.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/ipc/channel.hpp"
#include "base/os/fd.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::sandbox {

namespace protocol {
struct OpenSocket;
}

/// How the kernel layers were applied, for the gate to verify and report.
struct Applied {
  /// The program of the second kernel, if there is one. No descriptor comes out from under it.
  std::string kernel;
  int landlock_abi = 0;
  std::string memory_by;             ///< "cgroup", "rlimit", or empty with no limit.
  std::string processes_by;          ///< Likewise. An rlimit is left for the guest to set.
  std::vector<std::string> covered;  ///< The host's sockets and FIFOs that were found in bound folders.
  std::string cpus_by;               ///< "cgroup", "affinity", or empty.
  std::vector<std::string> metered;  ///< With a limit on the disk: the mounts whose growth is counted.
  std::vector<std::string> made;     ///< The mount points that had to be made in an image's root, in order.
};

struct Sealed {
  Applied applied;
  Fd root;        ///< The sandbox's root folder, which stays readable while the enclosure lives.
  Channel guest;  ///< The other end is the guest's standard input.
  Fd mounts;      ///< Its mount namespace, from a back end that can mediate.
  Fd errors;      ///< A file in which the back end says why no guest came up, if it has one.
};

/// One sandbox of a back end. Destroying it ends every process inside; so does the death of the thread that
/// launched it. The functions from `kill` on are thread-safe; the others are called one at a time, and none
/// after `seal`.
class Enclosure {
 public:
  virtual ~Enclosure() = default;

  /// A socket of the sandbox's network, which holds only loopback and where every address is local. It may be
  /// a raw one, which the guest could not open.
  /// Under a second kernel it is called after `seal` too, from any thread.
  virtual Result<Fd> open_socket(const protocol::OpenSocket& kind) = 0;
  /// For content that was not known at launch. A fault may be reported by a later call.
  virtual Status add_files(const std::vector<File>& files) = 0;
  /// May start on the work of `seal`, which is the next call.
  virtual void begin_seal() {}
  /// Completes the confinement, and executes the guest in it as PID 1.
  virtual Result<Sealed> seal() = 0;

  /// Kills every process inside, with no help from the guest.
  virtual void kill() = 0;
  /// The host's id of a process in the sandbox's network.
  [[nodiscard]] virtual pid_t pid() const = 0;
  /// Readable once no process is left inside.
  [[nodiscard]] virtual int ended() const = 0;

  /// The bytes that the run has added to the host's disk. Only with such a limit, and after `seal`.
  virtual Result<std::uint64_t> disk_used() { return fail("this back end cannot limit the disk"); }
  /// "memory" or "processes", if the kernel has killed or refused a process for that limit; otherwise empty.
  [[nodiscard]] virtual std::string limit_met() const { return ""; }
};

class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual bool has_own_kernel() const { return false; }

  /// Called while the process has one thread. It may return while the sandbox is still being built, and
  /// report a fault of set-up at the next call. What it cannot do, it refuses by name.
  [[nodiscard]] virtual Result<std::unique_ptr<Enclosure>> launch(const Spec& spec) const = 0;

  /// Why it cannot make a mount of the kind `mediated` on this machine. Called as `launch` is.
  [[nodiscard]] virtual Status check_mediation() const { return refuse("this back end passes no calls out"); }
};

/// The guest's program, which ours carries.
std::string_view guest_program();
/// The same as a file in memory that can be executed.
Result<Fd> open_guest_program();

}  // namespace cofferdam::sandbox
