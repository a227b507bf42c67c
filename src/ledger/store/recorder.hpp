// Writes one run's events to the ledger, in batches.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/error.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::ledger {

/// Thread-safe. It starts closed, with no thread and no database, and only queues: so a process can record
/// before it forks. After one failed write, every later one fails too.
class Recorder {
 public:
  /// `on_failure` is called once, on whichever thread first fails to write.
  Recorder(std::string state, std::function<void(const Error&)> on_failure);
  Recorder(const Recorder&) = delete;
  ~Recorder();

  Status open();
  /// Queues an event. Once open, it is written within a fifth of a second.
  void add(Event event);
  /// Once open, returns when all that was added is in the ledger; the count of a flood may lag by a second.
  Status flush();
  /// Writes everything, opening first if need be. If a refusal or a credential is among the events, also
  /// syncs.
  Status close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cofferdam::ledger
