// Adds up what a run did from its events, and puts that into words.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>
#include "ledger/events/activity.hpp"

namespace cofferdam::events {

/// Not thread-safe.
class Tally {
 public:
  /// The agent chooses the hosts, so those past this many are counted together.
  static constexpr std::size_t most_hosts = 200;

  /// Takes a run's events in order. Those before the gate's verdict are its probes, and are passed over.
  void add(const Entry& event);
  /// The run's own `run.summary` if that was among them. Otherwise the hosts and the tokens alone.
  [[nodiscard]] RunSummary summary() const;

 private:
  RunSummary summary_;
  std::map<std::string, std::uint64_t> refused_names_;
  bool started_ = false;
  bool has_ended_ = false;
};

struct ActivityLine {
  std::string topic;
  std::string text;  ///< Safe on a terminal.
  /// Otherwise it is only observed, and an agent that tries to can escape the count.
  bool is_enforced = false;
  bool is_blank = false;  ///< Nothing of the kind happened, but for the run's own command.

  [[nodiscard]] std::string text_with_basis() const {
    return text + (is_enforced ? " [enforced]" : " [observed]");
  }
};

/// A line for the files, the commands, the hosts that were reached and refused, and the tokens. Each names at
/// most `most_named` things.
std::vector<ActivityLine> describe_activity(const RunSummary& summary, std::size_t most_named);

}  // namespace cofferdam::events
