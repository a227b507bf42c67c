#include "gate/notes/drill_proof.hpp"

#include "base/text/text.hpp"
#include "ledger/events/assessment.hpp"
#include "ledger/events/run.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::gate {

Status require_drill(const std::string& state, const Setup& setup, Report& report) {
  constexpr std::int64_t drills_per_page = 8;
  const ledger::Ledger ledger = TRY(ledger::Ledger::open(state));
  const std::string fingerprint = setup.fingerprint();
  std::string changes;
  ledger::Query query{
      .kind = std::string(events::Drill::kind), .limit = drills_per_page, .newest_first = true};
  for (std::vector<ledger::Event> page; !(page = TRY(ledger.read(query))).empty();
       query.before = page.back().sequence) {
    for (const ledger::Event& event : page) {
      const std::optional<events::Gate> gate =
          event.run.empty() ? std::nullopt : TRY(ledger.last<events::Gate>(event.run));
      if (!gate) continue;
      if (gate->fingerprint != fingerprint) {
        if (changes.empty() && !gate->components.empty())
          changes =
              fmt::format(" (since the last: {})", join(setup.changes_since(Setup(gate->components)), ", "));
        continue;
      }
      const bool passed = event.as<events::Drill>().value_or(events::Drill()).ok;
      report.add(
          "drill", passed ? Outcome::pass : Outcome::fail,
          fmt::format("the drill {} {} under this fingerprint{}", event.run, passed ? "passed" : "failed",
                      passed ? "" : "; mend what it found, and run `cofferdam drill` again"));
      return {};
    }
  }
  report.add("drill", Outcome::fail,
             fmt::format("[gate] require_drill is set, and no drill has run under the fingerprint {}{}; run "
                         "`cofferdam drill`",
                         fingerprint, changes));
  return {};
}

}  // namespace cofferdam::gate
