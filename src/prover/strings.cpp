// A breadth-first search of the product of the automata. Those that must accept stay nondeterministic; only
// those that must refuse are made deterministic, and a configuration is skipped when another is in the same
// accepting states with fewer refusing ones (an antichain). Lengths are counted beside the product, not in
// it.
#include "prover/strings.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/text/text.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::prover {
namespace {

using policy::Automaton;
using policy::Walker;

constexpr std::uint64_t max_witness_length = std::uint64_t{4} << 20;

struct StringProblem {
  std::vector<Automaton> wanted;
  Automaton refused;
  SizeRange length;
};

/// Makes `whole`, whose start has only skips, take what `part` takes too.
void add_alternative(Automaton& whole, const Automaton& part) {
  const auto state_base = static_cast<Automaton::StateId>(whole.states.size());
  const auto set_base = static_cast<std::uint32_t>(whole.sets.size());
  whole.states[0].skips.push_back(state_base);
  whole.sets.insert(whole.sets.end(), part.sets.begin(), part.sets.end());
  for (Automaton::State state : part.states) {
    for (Automaton::Move& move : state.moves) move = {move.set + set_base, move.target + state_base};
    for (Automaton::StateId& target : state.skips) target += state_base;
    whole.states.push_back(std::move(state));
  }
}

std::vector<char32_t> letters_of(const StringProblem& problem) {
  std::set<policy::CharSet> sets(problem.refused.sets.begin(), problem.refused.sets.end());
  for (const Automaton& automaton : problem.wanted) sets.insert(automaton.sets.begin(), automaton.sets.end());
  return policy::Alphabet({sets.begin(), sets.end()}).representatives();
}

class ProductSearch {
 public:
  ProductSearch(const StringProblem& problem, std::size_t budget, const Deadline& deadline)
      : length_(problem.length),
        letters_(letters_of(problem)),
        refused_(problem.refused),
        budget_(budget),
        deadline_(deadline) {
    wanted_.reserve(problem.wanted.size());
    for (const Automaton& automaton : problem.wanted) wanted_.emplace_back(automaton);
  }

  /// `backwards` says that the automata are reversed.
  Outcome run(bool backwards) {
    std::vector<Automaton::StateSet> starts;
    starts.reserve(wanted_.size());
    for (Walker& walker : wanted_) starts.push_back(walker.start());
    Frontier first;
    for (const Id id : configurations_of(starts, refused_.start())) first.push_back({id});
    Antichain none_seen;
    frontiers_.push_back(prune(std::move(first), none_seen));
    reach_least_length();

    // From here on a shorter string is as good as a longer one, so no configuration is visited twice.
    Antichain seen;
    std::vector<Frontier> later = {frontier_at(length_.least)};
    prune(later[0], seen);
    for (std::uint64_t length = length_.least; !exhausted(); ++length) {
      const Frontier& frontier = later.back();
      const auto hit = std::find_if(frontier.begin(), frontier.end(),
                                    [&](const Entry& entry) { return accepts(entry.id); });
      if (hit != frontier.end()) {
        if (length > max_witness_length) return Outcome::unknown();
        return Outcome::of(spell(later, static_cast<std::size_t>(hit - frontier.begin()), backwards));
      }
      if (frontier.empty() || length == length_.most) return Outcome::none();
      later.push_back(prune(advance(frontier), seen));
    }
    return Outcome::unknown();
  }

 private:
  using Id = std::uint32_t;
  /// One state of each wanted automaton, and the set of states of the refused one.
  using Configuration = std::pair<std::vector<Automaton::StateId>, Automaton::StateSet>;
  struct Entry {
    Id id;
    std::uint32_t parent = 0;  ///< Its place in the frontier before.
    char32_t letter = 0;
  };
  using Frontier = std::vector<Entry>;
  struct Antichain {
    std::set<Id> met;
    std::map<std::vector<Automaton::StateId>, std::vector<Id>> kept;
  };

  /// Once true it stays true, and whatever was computed since may be incomplete.
  [[nodiscard]] bool exhausted() const { return work_ > budget_ || deadline_.passed(); }

  [[nodiscard]] bool accepts(Id id) const {
    const auto& [states, refusing] = *configurations_[id];
    for (std::size_t index = 0; index < states.size(); ++index) {
      if (!wanted_[index].accepts({states[index]})) return false;
    }
    return !refused_.accepts(refusing);
  }

  /// One for each way to pick a state from each of `choices`.
  std::vector<Id> configurations_of(const std::vector<Automaton::StateSet>& choices,
                                    const Automaton::StateSet& refusing) {
    std::vector<Id> ids;
    const auto is_empty = [](const Automaton::StateSet& set) { return set.empty(); };
    if (refused_.accepts_any_rest(refusing) || std::any_of(choices.begin(), choices.end(), is_empty))
      return ids;
    for (std::vector<std::size_t> picks(choices.size()); work_ <= budget_;) {
      Configuration configuration{{}, refusing};
      for (std::size_t index = 0; index < picks.size(); ++index)
        configuration.first.push_back(choices[index][picks[index]]);
      work_ += 8 + picks.size() + refusing.size();
      const auto [entry, is_new] = ids_.try_emplace(std::move(configuration), configurations_.size());
      if (is_new) configurations_.push_back(&entry->first);
      ids.push_back(entry->second);
      std::size_t index = 0;
      for (; index < picks.size() && ++picks[index] == choices[index].size(); ++index) picks[index] = 0;
      if (index == picks.size()) break;
    }
    return ids;
  }

  const Frontier& successors(Id id) {
    const auto [entry, is_new] = successors_.try_emplace(id);
    if (!is_new) return entry->second;
    const auto& [states, refusing] = *configurations_[id];
    std::set<Id> reached;
    for (const char32_t letter : letters_) {
      std::vector<Automaton::StateSet> choices;
      for (std::size_t index = 0; index < states.size() && (index == 0 || !choices.back().empty()); ++index) {
        choices.push_back(wanted_[index].step({states[index]}, letter));
      }
      if (!choices.empty() && choices.back().empty()) continue;
      work_ += refusing.size();
      for (const Id next : configurations_of(choices, refused_.step(refusing, letter))) {
        if (reached.insert(next).second) entry->second.push_back({next, 0, letter});
      }
    }
    return entry->second;
  }

  Frontier advance(const Frontier& frontier) {
    Frontier next;
    for (std::uint32_t place = 0; place < frontier.size() && !exhausted(); ++place) {
      for (const Entry& successor : successors(frontier[place].id))
        next.push_back({successor.id, place, successor.letter});
    }
    work_ += 4 + next.size();
    return next;
  }

  /// Drops what `seen` already covers, and adds the rest to it. The result's order depends only on its
  /// members.
  Frontier prune(Frontier frontier, Antichain& seen) {
    // Comparing with only the first few keeps this linear; a missed cover costs time, never truth.
    constexpr std::size_t max_rivals = 32;
    const auto rank = [&](const Entry& entry) {
      return std::pair(configurations_[entry.id]->second.size(), entry.id);
    };
    std::stable_sort(frontier.begin(), frontier.end(),
                     [&](const Entry& left, const Entry& right) { return rank(left) < rank(right); });
    Frontier kept;
    for (const Entry& entry : frontier) {
      if (!seen.met.insert(entry.id).second) continue;
      const Automaton::StateSet& refusing = configurations_[entry.id]->second;
      std::vector<Id>& rivals = seen.kept[configurations_[entry.id]->first];
      const bool covered = std::any_of(rivals.begin(), rivals.end(), [&](Id rival) {
        const Automaton::StateSet& fewer = configurations_[rival]->second;
        return std::includes(refusing.begin(), refusing.end(), fewer.begin(), fewer.end());
      });
      if (covered) continue;
      if (rivals.size() < max_rivals) rivals.push_back(entry.id);
      kept.push_back(entry);
    }
    return kept;
  }

  /// Computes the frontier of each exact length until the least, or until they start to repeat.
  void reach_least_length() {
    std::map<std::vector<Id>, std::size_t> first_met;
    while (frontiers_.size() <= length_.least && !exhausted()) {
      std::vector<Id> members;
      for (const Entry& entry : frontiers_.back()) members.push_back(entry.id);
      const auto [earlier, is_new] = first_met.try_emplace(std::move(members), frontiers_.size() - 1);
      if (!is_new) {
        period_ = frontiers_.size() - 1 - earlier->second;
        return;
      }
      Antichain this_length;
      frontiers_.push_back(prune(advance(frontiers_.back()), this_length));
    }
  }

  [[nodiscard]] const Frontier& frontier_at(std::uint64_t length) const {
    if (length < frontiers_.size()) return frontiers_[length];
    return frontiers_[frontiers_.size() - period_ + (length - frontiers_.size()) % period_];
  }

  [[nodiscard]] std::string spell(const std::vector<Frontier>& later, std::size_t place,
                                  bool backwards) const {
    std::u32string letters;
    for (std::uint64_t length = length_.least + later.size() - 1; length > 0; --length) {
      const Entry& entry =
          (length > length_.least ? later[length - length_.least] : frontier_at(length))[place];
      letters += entry.letter;
      place = entry.parent;
    }
    if (!backwards) std::reverse(letters.begin(), letters.end());
    std::string text;
    for (const char32_t letter : letters) append_utf8(text, letter);
    return text;
  }

  SizeRange length_;
  std::vector<char32_t> letters_;
  std::vector<Walker> wanted_;
  Walker refused_;
  std::size_t budget_;
  std::size_t work_ = 0;
  const Deadline& deadline_;

  std::map<Configuration, Id> ids_;
  std::vector<const Configuration*> configurations_;
  std::map<Id, Frontier> successors_;
  std::vector<Frontier> frontiers_;  ///< By length. Past the end, the last `period_` repeat.
  std::size_t period_ = 1;
};

/// A listed string settles everything: each candidate is simply tried.
Outcome first_candidate(const std::vector<std::string>& candidates, const std::vector<Literal>& literals) {
  for (const std::string& candidate : candidates) {
    const bool fits = std::all_of(literals.begin(), literals.end(), [&](const Literal& literal) {
      return policy::holds_for_text(*literal.condition, candidate) == literal.holds;
    });
    if (fits) return Outcome::of(candidate);
  }
  return Outcome::none();
}

StringProblem string_problem(const std::vector<Literal>& literals) {
  StringProblem problem{.refused = {.states = {Automaton::State{}}}};
  std::vector<std::string> excluded;
  for (const Literal& literal : literals) {
    const Condition& condition = *literal.condition;
    if (problem.length.narrow(literal)) continue;
    if (condition.kind == Condition::Kind::one_of) {
      excluded.insert(excluded.end(), condition.texts.begin(), condition.texts.end());
    } else if (literal.holds) {
      problem.wanted.push_back(condition.pattern->automaton());
    } else {
      add_alternative(problem.refused, condition.pattern->automaton());
    }
  }
  add_alternative(problem.refused, Automaton::of_words(excluded));
  return problem;
}

}  // namespace

Outcome find_string(const std::vector<Literal>& literals, const Deadline& deadline) {
  for (const Literal& literal : literals) {
    if (literal.holds && literal.condition->kind == Condition::Kind::one_of) {
      return first_candidate(literal.condition->texts, literals);
    }
  }
  const StringProblem forwards = string_problem(literals);
  if (forwards.length.least > forwards.length.most) return Outcome::none();

  // What explodes in one direction, such as `a.{20}$`, is often small in the other.
  constexpr std::size_t first_budget = 100'000;
  constexpr std::size_t last_budget = 60'000'000;
  std::optional<StringProblem> backwards;
  for (std::size_t budget = first_budget; budget <= last_budget && !deadline.passed(); budget *= 8) {
    Outcome outcome = ProductSearch(forwards, budget, deadline).run(false);
    if (outcome.kind != Outcome::Kind::unknown) return outcome;
    if (!backwards) {
      backwards = StringProblem{{}, forwards.refused.reversed(), forwards.length};
      for (const Automaton& automaton : forwards.wanted) backwards->wanted.push_back(automaton.reversed());
    }
    outcome = ProductSearch(*backwards, budget, deadline).run(true);
    if (outcome.kind != Outcome::Kind::unknown) return outcome;
  }
  return Outcome::unknown();
}

}  // namespace cofferdam::prover
