// A live sandbox, as the supervisor sees it. Its life is: launch, open sockets and add files, seal, probe,
// start commands, end.
//
// The guest shares a sandbox with the commands, so what it says is taken as hostile: every message is small
// and typed, every descriptor is checked, no wait for it is endless, and one bad message ends the sandbox.
// Only the probe is believed, and that is refused once a command has started.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/ipc/channel.hpp"
#include "base/os/fd.hpp"
#include "base/os/process.hpp"
#include "sandbox/backend.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::sandbox {

namespace protocol {
struct CommandsSeen;
struct Connect;
struct Observations;
struct Probe;
struct Signal;
struct Transfer;
}  // namespace protocol

struct Command {
  std::vector<std::string> words;
  std::array<int, 3> stdio = {-1, -1, -1};  ///< Borrowed; -1 is /dev/null.
  Variables variables;                      ///< Added to the sandbox's.
  std::string directory;                    ///< Empty for the sandbox's.
  int terminal = -1;                        ///< Borrowed: the slave that becomes its controlling terminal.
  std::string user;                         ///< With an image: USER[:GROUP], or empty for the sandbox's.
};

/// Told why, when the guest breaks the protocol. The sandbox has been killed by then.
using BreachHandler = std::function<void(const Error&)>;

/// A command inside; it must not outlive its sandbox. One that cannot be found or run says so on its standard
/// error and exits with 127 or 126.
class Process {
 public:
  Process(std::shared_ptr<const Channel> channel, BreachHandler on_breach)
      : channel_(std::move(channel)), on_breach_(std::move(on_breach)) {}
  /// Readable when there is news for `next`.
  [[nodiscard]] int fd() const { return channel_->fd(); }
  /// The exit status, or nothing if the command has not ended. If the sandbox ends first, that is SIGKILL.
  std::optional<ExitStatus> next();
  ExitStatus wait();
  /// To its process group. Thread-safe, and never blocks.
  void signal(int number) const;
  void signal(const protocol::Signal& order) const;
  /// Why a transfer failed, once it has ended.
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

 private:
  std::shared_ptr<const Channel> channel_;
  BreachHandler on_breach_;
  std::optional<Error> failure_;
};

struct Terminal {
  Fd master;
  Fd slave;
};

/// What the mediator of a live workspace needs of a sandbox.
struct Mediation {
  Fd listener;
  Fd root;
  Fd mounts;
  Fd command_log;
};

/// Why a sandbox is frozen. It runs again when no reason is left.
enum class Hold { order, suspension };

/// Thread-safe after `launch`. Destroying it ends every process inside; so does the death of the launching
/// thread.
class Sandbox {
 public:
  /// A fault of set-up may be reported by the next call. The process must have one thread.
  static Result<Sandbox> launch(const Backend& backend, const Spec& spec, BreachHandler on_breach = nullptr);
  Sandbox(Sandbox&&) noexcept;
  ~Sandbox();

  /// A socket of the sandbox's network, where every address is local. The caller may bind it to any address
  /// and port. Raw sockets can be had only before `seal`.
  Result<Fd> open_socket(int domain, int type, int protocol);
  /// For content that was not known at launch. Only before `seal`.
  Status add_files(const std::vector<File>& files);
  /// Lets the back end get on with `seal` while the caller does something else. No socket or file may follow.
  void begin_seal();
  /// Completes the confinement, and returns once the guest answers.
  Result<Applied> seal();

  /// The rest needs a sealed sandbox.
  /// `meanwhile` is called while the guest looks, and must not use the sandbox.
  Result<protocol::Observations> probe(const protocol::Probe& probe,
                                       const std::function<void()>& meanwhile = nullptr);
  Result<Fd> connect(const protocol::Connect& order);
  Result<Terminal> open_terminal();
  Result<Process> start(const Command& command);
  /// The content goes to, or comes from, the borrowed socket.
  Result<Process> transfer(const protocol::Transfer& order, int content);
  /// Once, if a mount is `mediated`. Until somebody answers the listener, every write inside waits; once it
  /// is closed, every write fails.
  Result<Mediation> take_mediation();
  /// Nothing unless a mount is staged or mediated. Valid after `end` too.
  [[nodiscard]] std::optional<protocol::CommandsSeen> commands_seen() const;

  /// Signals every Process that exists, and says whether there was one; 0 only asks. Never blocks.
  bool signal_commands(int number);
  /// Stops or resumes every process inside.
  Status freeze(Hold why = Hold::order);
  Status thaw(Hold why = Hold::order);
  [[nodiscard]] bool is_frozen() const;
  /// Kills every process inside and waits until they are gone.
  void end();

  /// After `end`: takes the mounts apart on another thread. `root` then leads into none of them.
  void drop_mounts();

  /// The host's id of a process in the sandbox's network.
  [[nodiscard]] pid_t pid() const;
  /// Readable once the sandbox has ended.
  [[nodiscard]] int pidfd() const;
  /// The sandbox's root folder (O_PATH), for `open_beneath`. Valid from `seal` on, after `end` too.
  [[nodiscard]] int root() const;
  /// What `seal` returned.
  [[nodiscard]] const Applied& applied() const;
  /// See `Enclosure`.
  Result<std::uint64_t> disk_used();
  [[nodiscard]] std::string limit_met() const;

 private:
  struct State;
  explicit Sandbox(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace cofferdam::sandbox
