// Stops a whole batch as soon as one of its runs earns a grave verdict, without waiting for that run to end.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include "base/os/environment.hpp"
#include "base/os/interrupt.hpp"
#include "batch/jobs.hpp"
#include "ledger/runs/account.hpp"

namespace cofferdam::batch {

/// Thread-safe. It follows the ledger on a thread of its own.
class Tripwire {
 public:
  /// With no `threshold` it never trips, and has no thread.
  Tripwire(std::optional<events::Verdict> threshold, const Environment& host);
  Tripwire(const Tripwire&) = delete;
  ~Tripwire();

  /// Refuses once it has tripped.
  Status enter(const Job& job, const std::string& run);
  /// False if the job was cut short for another one's sake, so that its result is worth nothing.
  bool leave(const Job& job, const JobResult& result);

  /// Why the batch is stopped; empty if it is not.
  [[nodiscard]] std::string cause() const;

 private:
  struct Followed {
    std::string job;
    std::int64_t after = 0;
    ledger::RunAccount account;
  };

  Status follow();
  /// Call with the lock held.
  void trip(std::string cause);
  void weigh(const std::string& job, events::Verdict verdict, const std::string& reason);

  const std::optional<events::Verdict> threshold_;
  const Environment& host_;
  mutable std::mutex mutex_;
  std::map<std::string, Followed> live_;
  std::string cause_;
  std::string culprit_;
  Interrupt closing_;
  std::thread thread_;
};

}  // namespace cofferdam::batch
