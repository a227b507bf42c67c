#include "prover/replay.hpp"

#include "policy/provenance.hpp"

namespace cofferdam::prover {
namespace {

/// `witness` comes in with the state of the run, and is filled in if the calls show an expansion.
bool confirm_in_state(const policy::Policy& before, const policy::Policy& after,
                      const std::vector<Sample>& situations, std::uint64_t repeats, const Deadline& deadline,
                      Witness& witness) {
  policy::Provenance provenance;
  for (const Json& value : witness.from_task)
    provenance.add_task(value.is_string() ? value.text() : value.number_text());
  for (const Json& value : witness.from_results) provenance.add_trusted_result(value);
  policy::UseCounts old_uses;
  policy::UseCounts new_uses;
  for (const Sample& situation : situations) {
    witness.call = {situation.value["tool"].text(), situation.value["arguments"]};
    for (std::uint64_t times = 0; times < repeats && (times == 0 || !deadline.passed()); ++times) {
      const policy::Decision old_decision =
          decide(before, witness.call, {witness.tainted, &provenance, &old_uses});
      const policy::Decision new_decision =
          decide(after, witness.call, {witness.tainted, &provenance, &new_uses});
      witness.before = old_decision.effect;
      witness.after = new_decision.effect;
      if (witness.after > witness.before) return true;
      if (witness.after == policy::Effect::deny || old_decision.counters.empty()) break;
      old_uses.record(old_decision);
      new_uses.record(new_decision);
      if (times == 0) witness.earlier.push_back({witness.call});
      ++witness.earlier.back().times;
    }
  }
  return false;
}

}  // namespace

std::optional<Witness> replay(const policy::Policy& before, const policy::Policy& after,
                              const std::vector<Sample>& situations, std::uint64_t repeats,
                              const Deadline& deadline) {
  Sample sources;
  for (const Sample& situation : situations) sources.add_sources_of(situation);
  // The plainest state first, so that the witness names only the facts that it needs.
  for (const bool with_sources : {false, true}) {
    for (const bool tainted : {true, false}) {
      Witness witness{.tainted = tainted};
      if (with_sources) {
        witness.from_task = sources.from_task;
        witness.from_results = sources.from_results;
      }
      if (confirm_in_state(before, after, situations, repeats, deadline, witness)) return witness;
    }
  }
  return std::nullopt;
}

}  // namespace cofferdam::prover
