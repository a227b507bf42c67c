// `cofferdam engine`: the part of Docker's Engine API that evaluation harnesses use, where each container is
// a gated run. docs/reference/engine.md is its manual.
#pragma once

#include <memory>
#include "base/os/fd.hpp"
#include "config/sections/config.hpp"
#include "ledger/events/tags.hpp"

namespace cofferdam::engine {

class Parent;

struct EngineOptions {
  config::Config config;  ///< The most that a container may have.
  events::Tags tags;
  /// Absolute. The next engine on that path has this one's containers and volumes. With none, the engine
  /// makes a socket of its own, and leaves nothing behind.
  std::string socket;
};

class Engine {
 public:
  static Result<Engine> start(EngineOptions options, const Environment& host);
  /// For a sandbox, on a listener of its network. It leaves nothing behind.
  static Result<Engine> start(const std::shared_ptr<Parent>& parent, Fd listener, const Environment& host);
  Engine(Engine&&) noexcept;
  /// Stops every container.
  ~Engine();

  [[nodiscard]] const std::string& socket() const;
  /// As the sandbox that it serves is frozen or thawed.
  void pause_all(bool paused);
  void refresh_routes();

 private:
  struct State;
  explicit Engine(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

/// The process that a run with `[engine] inside` starts. Returns when that run ends.
Status serve_sandbox(const Environment& host);

}  // namespace cofferdam::engine
