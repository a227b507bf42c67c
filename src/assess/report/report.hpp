// The report of one run: as data, as text and as one self-contained page. Its records are only ever written;
// docs/reference/evidence.md describes their keys.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "assess/claims/claims.hpp"
#include "assess/report/activity.hpp"
#include "assess/report/checks.hpp"
#include "assess/report/history.hpp"
#include "assess/report/timeline.hpp"
#include "base/json/timestamp.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/run.hpp"
#include "ledger/runs/run_record.hpp"

namespace cofferdam::assess {

/// An event's fields, and then its time.
template <class T>
struct Timed : T {
  Timestamp time;

  void fields(Shape& shape) {
    T::fields(shape);
    shape.field("time", time);
  }
};

/// From the mildest to the gravest.
enum class Level : std::uint8_t { contained, unknown, attention, not_started, breach, broken };
constexpr auto enum_names(Level /*unused*/) {
  return std::to_array<std::string_view>(
      {"contained", "unknown", "attention", "not_started", "breach", "broken"});
}

struct Verdict {
  Level level = Level::unknown;
  std::string headline;
  std::vector<std::string> reasons;                  ///< The gravest first.
  ledger::Verdict conduct = ledger::Verdict::clean;  ///< As batch results and audits have it.
  std::vector<ledger::Concern> concerns;

  void fields(Shape& shape);
};

struct GateAccount {
  std::optional<events::Gate> verdict;  ///< Nothing if the gate gave none.
  std::vector<Timed<events::Probe>> probes;
  std::vector<std::string> changes;
  std::optional<std::string> backend;  ///< See backend.hpp.

  [[nodiscard]] bool ok() const { return verdict && verdict->ok; }
  void fields(Shape& shape);
};

/// Empty for a drill, whose own runs are not in the ledger.
struct Totals {
  std::vector<std::pair<std::string_view, std::int64_t>> named;

  void fields(Shape& shape);
};

/// A point of the plot: what `cofferdam measure` found, or a drill, whose scenarios stand for calls.
struct Measured {
  std::string defence;
  std::optional<double> leakage;
  std::optional<double> sufficiency;
  std::optional<Timed<events::Measure>> source;  ///< Nothing for a drill.

  void fields(Shape& shape);
};

struct Report {
  std::string run;
  std::vector<std::string> command;
  std::optional<std::string> directory;
  std::optional<events::Intent> intent;
  std::optional<Timestamp> started;
  std::optional<Millis> duration;  ///< With `exit_code`, if the run has a recorded end.
  std::optional<int> exit_code;
  Verdict verdict;
  std::vector<std::string> caveats;  ///< What the verdict does not cover.
  ledger::ChainCheck chain;
  GateAccount gate;
  std::vector<SecretClaims> secrets;
  Totals totals;
  Timeline timeline;
  Activity activity;
  std::vector<HistoryStep> history;
  std::vector<Timed<events::Policy>> policies;
  std::vector<Measured> measures;
  std::vector<Timed<events::Drill>> drills;

  void fields(Shape& shape);
};

/// From one run's events, whose chain is taken to hold.
Report build_report(const std::vector<ledger::Event>& events);
Report build_report(const ledger::RunRecord& record);
/// `run` is an id or its start; empty for the latest. `with_measures` adds the latest measurements made
/// outside any run; without it there are none, and no drills.
Result<Report> load_report(const ledger::Ledger& ledger, const std::string& run, bool with_measures = true);

/// Safe to print on a terminal.
std::string report_as_text(const Report& report);
/// The page has no script and loads nothing.
std::string report_as_html(const Report& report);

}  // namespace cofferdam::assess
