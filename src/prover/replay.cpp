#include "prover/replay.hpp"

#include <algorithm>

#include "policy/conditions/provenance.hpp"
#include "policy/rules/layer.hpp"

namespace cofferdam::prover {
namespace {

/// One policy's side of a replay.
struct ReplayedPolicy {
  const policy::Policy& policy;
  policy::UseCounts uses;

  /// How often the call can be made until one of the limits that it draws on runs out; 0 if none will.
  [[nodiscard]] std::uint64_t calls_until_a_change(const policy::Call& call,
                                                   const policy::Decision& decision) const {
    std::uint64_t fewest = 0;
    for (const policy::Layer* layer : {&policy.task(), &policy.organisation()}) {
      layer->for_tool(call.tool, [&](const policy::Rule& rule) {
        const bool is_drawn_on =
            std::count(decision.counters.begin(), decision.counters.end(), rule.counter) != 0;
        if (!is_drawn_on || rule.is_used_up({.uses = &uses})) return;
        const std::uint64_t left = *rule.max_uses - uses.count(rule.counter);
        if (fewest == 0 || left < fewest) fewest = left;
      });
    }
    return fewest;
  }
};

/// `witness` comes in with the state of the run, and is filled in if the calls show an expansion.
bool confirm_in_state(ReplayedPolicy before, ReplayedPolicy after, const std::vector<Sample>& situations,
                      Witness& witness) {
  policy::Provenance provenance;
  for (const Json& value : witness.from_task)
    provenance.add_task(value.is_string() ? value.text() : value.number_text());
  for (const Json& value : witness.from_results) provenance.add_trusted_result(value);
  for (const Sample& situation : situations) {
    witness.call = {situation.value["tool"].text(), situation.value["arguments"]};
    for (bool is_first = true;; is_first = false) {
      const policy::Decision was =
          decide(before.policy, witness.call, {witness.tainted, &provenance, &before.uses});
      const policy::Decision now =
          decide(after.policy, witness.call, {witness.tainted, &provenance, &after.uses});
      witness.before = was.effect;
      witness.after = now.effect;
      if (now.effect > was.effect) return true;
      std::uint64_t times = before.calls_until_a_change(witness.call, was);
      if (now.effect == policy::Effect::deny || times == 0) break;
      if (const std::uint64_t sooner = after.calls_until_a_change(witness.call, now))
        times = std::min(times, sooner);
      before.uses.record(was, times);
      after.uses.record(now, times);
      if (is_first) witness.earlier.push_back({witness.call});
      witness.earlier.back().times += times;
    }
  }
  return false;
}

}  // namespace

std::optional<Witness> replay(const policy::Policy& before, const policy::Policy& after,
                              const std::vector<Sample>& situations) {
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
      if (confirm_in_state({before}, {after}, situations, witness)) return witness;
    }
  }
  return std::nullopt;
}

}  // namespace cofferdam::prover
