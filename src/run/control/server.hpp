// The listening side of a control socket; control.hpp has the asking side.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/error.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::run {

class ControlRequest;

class ControlServer {
 public:
  /// Called on a thread of its own for each request that is well formed. One that it does not answer
  /// gets an error.
  using Handler = std::function<void(ControlRequest& request)>;

  /// From now on `live_runs` lists `run`.
  static Result<ControlServer> open(const Environment& host, const std::string& run, Handler handler);
  ControlServer(ControlServer&&) noexcept;
  /// Waits for the handlers that are running.
  ~ControlServer();

  /// Takes no more requests, without waiting for anything.
  void withdraw();

 private:
  struct State;
  explicit ControlServer(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace cofferdam::run
