// The record of every run: an append-only, hash-chained list of events in SQLite. docs/ledger.md lists the
// kinds of event and the format.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "ledger/events/entry.hpp"

namespace cofferdam::ledger {

inline constexpr int format_version = 1;

struct Event {
  std::string run;  ///< Empty for what happens outside any run, such as a revocation.
  std::string kind;
  Json fields;  ///< An object. Never holds a secret's value.
  Time time = now();
  std::int64_t sequence = 0;  ///< Set by the ledger.

  /// `{seq, time, run, kind}` and then the fields.
  [[nodiscard]] Json to_json() const;

  template <events::Kind T>
  [[nodiscard]] bool is() const {
    return kind == T::kind;
  }
  /// Nothing if it is of another kind, malformed or folded.
  template <events::Kind T>
  [[nodiscard]] std::optional<T> as() const {
    return is<T>() ? events::Entry::read(kind, fields).as<T>() : std::nullopt;
  }
};

struct Query {
  std::string run;         ///< Empty for all.
  std::string kind;        ///< Empty for all; "alert." takes every kind that starts so.
  std::int64_t after = 0;  ///< Only events with a higher sequence.
  std::int64_t limit = -1;
  bool newest_first = false;
};

struct Verification {
  std::int64_t events = 0;
  std::string head;   ///< The last hash. Keep a copy elsewhere to detect a rewritten chain.
  std::string fault;  ///< Empty if the chain holds.
};

/// Thread-safe, and several processes may have it open. Do not use it across a fork.
class Ledger {
 public:
  /// Opens ledger.db in `state`, making both if needed.
  static Result<Ledger> open(const std::string& state);
  Ledger(Ledger&&) noexcept;
  ~Ledger();

  /// All or none. On return the events outlive a crash of any process.
  Status append(const std::vector<Event>& events);
  /// `run` is empty for what happens outside any run.
  Status append(const std::string& run, const events::Entry& entry) {
    return append({{run, entry.kind(), entry.fields()}});
  }
  /// Makes what was appended outlive a loss of power too.
  Status sync();

  /// `visit` must not use this ledger.
  Status each(const Query& query, const std::function<void(Event)>& visit) const;
  Result<std::vector<Event>> read(const Query& query) const;
  /// The run whose id starts with `prefix`; the latest if `prefix` is empty. An unknown run is bad input.
  Result<std::string> find_run(const std::string& prefix) const;
  Result<Verification> verify() const;

 private:
  struct State;
  explicit Ledger(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

/// Sorts by time of start: "20260102-030405-1a2b3c".
std::string new_run_id(Time start);

}  // namespace cofferdam::ledger
