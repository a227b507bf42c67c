// Connects a command to our standard streams. No file, pipe or terminal of the host's is handed inside, since
// a descriptor can be reopened for more than it was given for: bytes are relayed through pipes and a
// pseudo-terminal instead.
#pragma once

#include <optional>
#include <thread>
#include <vector>

#include "base/error.hpp"
#include "run/terminal/host_terminal.hpp"
#include "run/terminal/site.hpp"

namespace cofferdam::run {

class Streams {
 public:
  explicit Streams(Site& site);
  Streams(const Streams&) = delete;
  /// Ends the site. Output that nobody has taken yet is dropped: see `drain`.
  ~Streams();

  Result<sandbox::Process> start(const std::vector<std::string>& words);
  /// Null if no stream is a terminal.
  [[nodiscard]] HostTerminal* terminal() { return terminal_ ? &*terminal_ : nullptr; }
  /// Tries to take the terminal, and relays typed input from then on. False while we are in the background.
  bool resume();
  /// Ends the site, and returns a descriptor that is readable once all its output is delivered.
  int drain();
  /// An error if output could not be written, or input could not be read: the command cannot know.
  [[nodiscard]] Status outcome() const;

 private:
  struct Observer;

  Result<int> connect_input(std::vector<Fd>& given);
  Result<int> connect_output(int stream, std::vector<Fd>& given, Fd& printed);
  Status relay_output(Fd from, int to, const char* name);
  void relay_input(Fd to);
  void lend_piped_input(Fd to);

  Site& site_;
  std::shared_ptr<Observer> observer_;
  sandbox::Terminal inner_;
  std::optional<HostTerminal> terminal_;
  Pipe finishing_;
  Pipe delivered_;
  Fd unread_input_;  ///< The command's end of the input pipe, when our input is a file.
  std::thread input_relay_;
  std::vector<std::thread> output_relays_;
};

}  // namespace cofferdam::run
