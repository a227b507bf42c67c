// Connects a command to our standard streams. No file or terminal of the host's is handed inside, since a
// descriptor can be reopened for more than it was given for: bytes are relayed through pipes and a
// pseudo-terminal instead.
#pragma once

#include <optional>
#include <thread>
#include <vector>

#include "base/error.hpp"
#include "run/host_terminal.hpp"
#include "run/session.hpp"

namespace cofferdam::run {

class Streams {
 public:
  explicit Streams(Session& session) : session_(session) {}
  Streams(const Streams&) = delete;
  ~Streams() { finish(); }

  Result<sandbox::Process> start(const std::vector<std::string>& words);
  /// Null if no stream is a terminal.
  [[nodiscard]] HostTerminal* terminal() { return terminal_ ? &*terminal_ : nullptr; }
  /// Tries to take the terminal, and relays typed input from then on. False while we are in the background.
  bool resume();
  /// Ends the sandbox, and returns when all its output is delivered.
  void finish();

 private:
  Result<int> connect_input(std::vector<Fd>& given);
  Result<int> connect_output(int stream, std::vector<Fd>& given);
  void relay_output(Fd from, int to, const char* name);
  void relay_input(Fd to);

  Session& session_;
  sandbox::Terminal inner_;
  std::optional<HostTerminal> terminal_;
  Pipe finishing_;
  Fd unread_input_;  ///< The command's end of the input pipe, when our input is a file.
  bool relaying_keys_ = false;
  std::vector<std::thread> relays_;
};

}  // namespace cofferdam::run
