// The record of every run: an append-only, hash-chained list of events in SQLite. docs/reference/ledger.md
// has the format, and events/ the kinds of event.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <optional>
#include <utility>
#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "ledger/events/entry.hpp"

namespace cofferdam::ledger {

/// An entry, with its place in the ledger.
struct Event : events::Entry {
  Event(std::string its_run, events::Entry entry, Time at = now())
      : Entry(std::move(entry)), run(std::move(its_run)), time(at) {}

  std::string run;  ///< Empty for what happens outside any run, such as a revocation.
  Time time;
  std::int64_t sequence = 0;  ///< Set by the ledger.

  /// `{seq, time, run, kind}` and then the fields.
  [[nodiscard]] Json to_json() const;
  /// "event 7 (KIND) is malformed: FAULT", safe to print.
  [[nodiscard]] std::string describe_fault() const;
};

struct Query {
  std::string run;         ///< Empty for all.
  std::string kind;        ///< Empty for all; "alert." takes every kind that starts so.
  std::int64_t after = 0;  ///< Only events with a higher sequence.
  std::int64_t limit = -1;
  bool newest_first = false;
  std::int64_t before = 0;  ///< Unless 0, only events with a lower sequence.
};

/// Where the database is in the state folder.
std::string ledger_path(const std::string& state);

/// Thread-safe, and several processes may have it open. Do not use it across a fork.
class Ledger {
 public:
  /// Opens ledger.db in `state`, making both if needed. One that has lost events can still be read, with a
  /// notice, but nothing is added to it.
  static Result<Ledger> open(const std::string& state);
  Ledger(Ledger&&) noexcept;
  ~Ledger();

  /// The database's.
  [[nodiscard]] const std::string& path() const;
  /// Why nothing can be added.
  [[nodiscard]] Status check_writable() const;
  /// All or none. On return the events outlive a crash of any process.
  Status append(const std::vector<Event>& events);
  /// `run` is empty for what happens outside any run.
  Status append(const std::string& run, const events::Entry& entry) { return append({Event(run, entry)}); }
  /// Makes what was appended outlive a loss of power too.
  Status sync();
  /// Housekeeping that may wait for the disk, for a thread that has time.
  void shorten_log();

  /// `visit` must not use this ledger. A malformed event comes with its `fault`, and the user is told of it.
  Status each(const Query& query, const std::function<void(Event)>& visit) const;
  Result<std::vector<Event>> read(const Query& query) const;
  /// The latest event of one kind in a run. A malformed one is an error with the code EBADMSG.
  template <events::Kind T>
  Result<std::optional<T>> last(const std::string& run) const {
    const auto found =
        TRY(read({.run = run, .kind = std::string(T::kind), .limit = 1, .newest_first = true}));
    if (found.empty()) return std::nullopt;
    if (!found.front().fault().empty())
      return Failure(Error{found.front().describe_fault(), Fault::no_answer, EBADMSG});
    return found.front().template as<T>();
  }
  /// The run whose id starts with `prefix`; the latest if `prefix` is empty. An unknown run is bad input.
  Result<std::string> find_run(const std::string& prefix) const;
  /// Writes the whole ledger to the new file `path`, which needs no other beside it. Runs may be live.
  Status back_up(const std::string& path) const;

 private:
  struct State;
  explicit Ledger(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

/// Sorts by time of start: "20260102-030405-1a2b3c".
std::string new_run_id(Time start);

}  // namespace cofferdam::ledger
