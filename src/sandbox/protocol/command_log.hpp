// The programs that were started inside, noted by whoever answers the sandbox's calls. It is an observation
// and no control: a program can do its work without starting another, and can lie about its arguments.
#pragma once

#include <map>
#include <vector>
#include "sandbox/protocol/calls.hpp"

namespace cofferdam::sandbox::protocol {

struct CommandsSeen {
  std::uint64_t total = 0;
  std::map<std::string, std::uint64_t> programs;  ///< How often, by name, for the first 200 names.
  std::vector<std::string> shell_lines;           ///< The first 100 that differ, of those given to a shell.
};

/// A file in memory that cannot grow, and takes room only as it is filled.
Result<Fd> make_command_log();
/// Its writer may be hostile. The texts are safe for a terminal.
CommandsSeen read_command_log(int log);

/// Not thread-safe.
class CommandLog {
 public:
  explicit CommandLog(Fd log = {}) : log_(std::move(log)) {}

  static bool is_start(const seccomp_notif& call);
  /// Passes over a program that is not there, since PATH is searched by trying.
  void note(const seccomp_notif& start);

 private:
  Fd log_;
  std::size_t lines_ = 0;
};

}  // namespace cofferdam::sandbox::protocol
