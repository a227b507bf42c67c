// Child processes on the host. Starting one is safe from any thread.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "base/os/fd.hpp"

namespace cofferdam {

/// The path that starts this very program again.
inline constexpr const char* own_program = "/proc/self/exe";

struct ExitStatus {
  int code = 0;
  int signal = 0;  ///< The signal that ended the process, or 0 if it exited.

  static ExitStatus from_wait(int status);
  [[nodiscard]] bool ok() const { return code == 0 && signal == 0; }
  /// As a shell reports it: 128+n for a signal.
  [[nodiscard]] int shell_code() const { return signal != 0 ? 128 + signal : code; }
  /// "exited with 1" or "was ended by signal 9".
  [[nodiscard]] std::string describe() const;
};

struct ProcessOptions {
  std::vector<std::string> command;  ///< The program is looked up in the PATH of `variables`.
  Variables variables;               ///< The child's whole environment.
  std::string directory;             ///< Empty keeps ours.
  /// The child's descriptors 0, 1, 2, 3 and so on; -1 is /dev/null. It inherits no others.
  std::vector<int> descriptors = {-1, -1, 2};
  /// A process group of its own: it misses the terminal's Ctrl-C, and signals from us reach all of it.
  bool own_group = true;
};

/// Kills and reaps the child when destroyed, unless it has been waited for. `signal` is thread-safe.
class Child {
 public:
  static Result<Child> start(const ProcessOptions& options);
  /// Takes over a child made with fork or clone.
  static Result<Child> adopt(pid_t pid);
  Child(Child&&) noexcept = default;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Readable once the child has ended.
  [[nodiscard]] int pidfd() const { return pidfd_.get(); }
  void signal(int number) const;
  ExitStatus wait();
  std::optional<ExitStatus> wait_for(Millis timeout);

 private:
  Child(pid_t pid, Fd pidfd, bool group) : pid_(pid), pidfd_(std::move(pidfd)), group_(group) {}
  pid_t pid_;
  Fd pidfd_;
  bool group_;
  std::optional<ExitStatus> status_;
};

struct Captured {
  ExitStatus status;
  std::string output;
  std::string errors;
};

/// Runs a command to its end with `input` on standard input; `options.descriptors` is ignored. Running past
/// `timeout` or printing more than `limit` bytes kills it and is an error. A non-zero exit is not.
Result<Captured> capture(ProcessOptions options, std::string_view input, Millis timeout,
                         std::size_t limit = std::size_t{16} << 20);

/// The null-terminated list that exec takes. It points into `strings`.
std::vector<char*> c_strings(const std::vector<std::string>& strings);
/// "NAME=value" for each variable.
std::vector<std::string> assignments(const Variables& variables);

/// For a forked child: closes every descriptor above 2 except those in `keep`.
void close_other_descriptors(std::vector<int> keep);

/// Has a new child run beside us. The scheduler often leaves it waiting for our processor, though another is
/// idle.
void move_to_another_processor(pid_t child);

}  // namespace cofferdam
