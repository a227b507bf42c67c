// A nondeterministic finite automaton over whole strings. The evaluator and the prover both walk this one, so
// they cannot read a pattern differently.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "policy/pattern/char_set.hpp"
#include "policy/pattern/regex.hpp"

namespace cofferdam::policy {

inline constexpr std::size_t max_automaton_states = 50'000;

/// Whether a pattern must match all of a string or just some part of it.
enum class Extent : std::uint8_t { whole, anywhere };

struct Automaton {
  using StateId = std::uint32_t;
  /// Sorted. Holds only states that read a character or accept.
  using StateSet = std::vector<StateId>;

  struct Move {
    std::uint32_t set;  ///< An index into `sets`.
    StateId target;
  };
  struct State {
    std::vector<Move> moves;
    std::vector<StateId> skips;  ///< States reached without reading.
    bool accepts = false;
  };

  std::vector<State> states;  ///< The first is the start.
  std::vector<CharSet> sets;

  /// Anchors and word boundaries are compiled away. Too many states is bad input.
  static Result<Automaton> compile(const Regex& regex, Extent extent);
  /// Takes exactly `words`.
  static Automaton of_words(const std::vector<std::string>& words);
  /// Takes each string of this one backwards.
  [[nodiscard]] Automaton reversed() const;
};

/// Steps sets of states through an automaton, which must outlive it. A step costs at most the automaton's
/// size. Not thread-safe.
class Walker {
 public:
  using StateSet = Automaton::StateSet;

  explicit Walker(const Automaton& automaton);

  StateSet start();
  StateSet step(const StateSet& from, char32_t character);
  [[nodiscard]] bool accepts(const StateSet& set) const;
  /// True only if the string is accepted however it goes on.
  [[nodiscard]] bool accepts_any_rest(const StateSet& set) const;

 private:
  StateSet close();

  const Automaton* automaton_;
  std::vector<Automaton::StateId> pending_;
  std::vector<std::uint64_t> visited_in_;
  std::uint64_t round_ = 0;
  std::vector<bool> absorbs_;  ///< By state: it accepts, and every character leads back to it.
};

}  // namespace cofferdam::policy
