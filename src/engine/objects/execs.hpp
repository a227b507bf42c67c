// The commands that clients start in running containers. Docker makes each in one request, and starts it in
// another.
#pragma once

#include <deque>
#include "engine/objects/container.hpp"
#include "engine/terms/requests.hpp"

namespace cofferdam::engine {

/// Thread-safe.
class Exec {
 public:
  struct State {
    bool is_running = false;
    std::optional<int> exit_code;
  };

  Exec(const std::shared_ptr<Container>& container, ExecRequest request);

  [[nodiscard]] State state() const;
  /// Only once.
  Result<std::shared_ptr<fleet::Command>> start(std::optional<fleet::TerminalSize> size);
  /// After `start`. If the socket `caller` closes first, the command is killed with all that it started.
  void follow(const fleet::OutputSink& sink, int caller);
  Status resize(fleet::TerminalSize size);

  const std::string id;
  const std::string container_id;
  const bool has_terminal;
  const bool has_input;
  const bool has_output;
  const bool has_errors;
  const Json shown;  ///< `ProcessConfig`, for `inspect`.

 private:
  const std::weak_ptr<Container> container_;
  mutable std::mutex mutex_;
  std::optional<fleet::Execution> waiting_;
  std::shared_ptr<fleet::Command> command_;
  std::optional<int> exit_code_;
};

/// Thread-safe. It forgets the oldest of those that do not run.
class Execs {
 public:
  std::shared_ptr<Exec> add(const std::shared_ptr<Container>& container, ExecRequest request);
  [[nodiscard]] Result<std::shared_ptr<Exec>> find(const std::string& id) const;

 private:
  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<Exec>> execs_;
};

}  // namespace cofferdam::engine
