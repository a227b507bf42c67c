// A live sandbox, as the supervisor sees it. Its life is: launch, open sockets and add files, seal, run the
// gate's probes, start commands, end.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/channel.hpp"
#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/json.hpp"
#include "base/process.hpp"
#include "sandbox/spec.hpp"

namespace cofferdam::sandbox {

/// Runs inside, in a fork of init that is confined exactly as a command is. It sees memory as it was at
/// launch.
using Inspector = std::function<Json(const Json& request)>;

struct Command {
  std::vector<std::string> words;
  std::array<int, 3> stdio = {-1, -1, -1};  ///< Borrowed; -1 is /dev/null.
  Variables variables;                      ///< Added to the sandbox's.
  std::string directory;                    ///< Empty for the sandbox's.
  int terminal = -1;                        ///< Borrowed: the slave that becomes its controlling terminal.
};

/// A command inside. One that cannot be found or run says so on its standard error and exits with 127 or 126.
class Process {
 public:
  explicit Process(Channel channel) : channel_(std::move(channel)) {}
  /// Readable when `next` will not block.
  [[nodiscard]] int fd() const { return channel_.fd(); }
  /// The exit status, or nothing if the command was only stopped. If the sandbox ends first, that is SIGKILL.
  std::optional<ExitStatus> next();
  ExitStatus wait();
  /// To its process group. Thread-safe.
  void signal(int number) const;

 private:
  Channel channel_;
};

struct Terminal {
  Fd master;
  Fd slave;
};

/// How the kernel layers were applied, for the gate to verify and report.
struct Applied {
  int landlock_abi = 0;
  std::string memory_by;             ///< "cgroup", "rlimit", or empty with no limit.
  std::string processes_by;          ///< Likewise.
  std::vector<std::string> covered;  ///< The host's sockets and FIFOs that were found in bound folders.
};

/// Why a sandbox is frozen. It runs again when no reason is left.
enum class Hold { order, suspension };

/// Thread-safe after `launch`. Destroying it ends every process inside; so does the death of the launching
/// thread.
class Sandbox {
 public:
  /// Returns while init is still building, so a fault of set-up is reported by the next call. The process
  /// must have one thread.
  static Result<Sandbox> launch(const Spec& spec, const Inspector& inspector);
  Sandbox(Sandbox&&) noexcept;
  ~Sandbox();

  /// A socket of the sandbox's network namespace, where every address is local. The caller may bind it to any
  /// address and port. Raw sockets can be had only before `seal`.
  Result<Fd> open_socket(int domain, int type, int protocol);
  /// For content that was not known at launch. Only before `seal`.
  Status add_files(const std::vector<File>& files);
  /// Makes the root read-only, drops every capability and applies Landlock and seccomp.
  Result<Applied> seal();

  /// The rest needs a sealed sandbox.
  Result<Json> inspect(const Json& request, Millis timeout);
  Result<Terminal> open_terminal();
  Result<Process> start(const Command& command);
  /// Stops or resumes every process inside.
  Status freeze(Hold why = Hold::order);
  Status thaw(Hold why = Hold::order);
  /// Kills every process inside and waits until they are gone.
  void end();

  /// Init's id on the host.
  [[nodiscard]] pid_t pid() const;
  /// Readable once the sandbox has ended.
  [[nodiscard]] int pidfd() const;
  /// The sandbox's root folder (O_PATH), for `open_beneath`. Valid from `seal` on, after `end` too.
  [[nodiscard]] int root() const;
  /// What `seal` returned.
  [[nodiscard]] const Applied& applied() const;

 private:
  struct State;
  explicit Sandbox(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace cofferdam::sandbox
