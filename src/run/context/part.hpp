// A run is a sandbox plus a list of parts, each of which wires one concern into it. Session calls every step
// on every part, in the order of run/parts/parts.cpp; `finish` goes in reverse.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <cstdint>
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "gate/report.hpp"
#include "ledger/store/ledger.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::run {

class ControlRequest;

/// How a run ended.
struct Ending {
  bool started = false;              ///< The gate passed and commands could run.
  std::vector<std::string> summary;  ///< Lines for the user, which parts add to.
  std::uint64_t files_changed = 0;   ///< In the workspace, without git's own.
  std::uint64_t files_held = 0;      ///< Those of them that wait for review.
};

/// An error from any step before `begin` returns means that no command starts. A part that has nothing to do
/// for a config must cost nothing: no thread, no file, no library start-up.
class Part {
 public:
  virtual ~Part() = default;

  /// Before the launch, while the process has one thread: add mounts, files and variables. Start no thread,
  /// and read no secret yet: the sandbox and the helpers are forked from this memory.
  virtual Status plan(sandbox::Spec& /*spec*/) { return {}; }
  /// After the launch, and under the same rules: fork helpers.
  virtual Status spawn() { return {}; }
  /// The back end is building the sandbox, which is not sealed yet. Threads may start from here on.
  virtual Status attach() { return {}; }
  /// The back end is sealing the sandbox. For what the probes need, if it asks nothing of the sandbox.
  virtual Status prepare() { return {}; }
  /// The sandbox is sealed. Add probes.
  virtual Status probe(gate::Report& /*report*/) { return {}; }
  /// The gate has passed, and commands are about to start.
  virtual Status begin() { return {}; }

  /// An event was recorded, folded or not. Called on the recording thread with no lock held, so it may record
  /// more, and must not block.
  virtual void observe(const ledger::Event& /*event*/) {}
  /// A command printed this. `stream` is "stdout", "stderr" or "terminal". Called from any thread.
  virtual void observe_output(std::string_view /*stream*/, std::string_view /*bytes*/) {}
  /// A request came over the control socket, perhaps for this part. Each has a thread of its own.
  virtual void control(ControlRequest& /*request*/) {}

  /// Every process inside has ended. Called whenever `plan` was, whatever failed since. Join threads here.
  virtual Status finish(Ending& /*ending*/) { return {}; }
};

}  // namespace cofferdam::run
