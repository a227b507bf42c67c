// Finds a JSON value that passes some conditions, or proves there is none.
//
// Z3 proposes the value's shape and which tests on its strings and arrays hold. Automata and the search for
// collections then build those parts. Where they cannot, the fewest tests that clash go back to Z3 as a
// lemma.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "prover/identities.hpp"
#include "prover/outcome.hpp"
#include "prover/smt.hpp"

namespace cofferdam::prover {

/// Remembers its answers. Z3 starts with the first question. Not thread-safe.
class Search {
 public:
  explicit Search(Millis timeout);
  ~Search();

  Outcome find(const std::vector<ConditionPtr>& conditions);
  [[nodiscard]] const Deadline& deadline() const { return deadline_; }
  /// Why Z3 could not start, which makes every answer unknown; empty if it could.
  [[nodiscard]] const std::string& fault() const { return fault_; }

 private:
  class Attempt;
  struct Styles;

  /// A string that people can read and other engines agree on, if there is one, in place of `found`.
  Json readable_string(std::vector<Literal> literals, Json found, bool has_source);

  Deadline deadline_;
  std::string fault_;
  std::unique_ptr<Smt> smt_;
  std::unique_ptr<Styles> styles_;
  Identities identities_;
  std::map<std::vector<std::uint32_t>, Outcome> answers_;
  std::vector<Json> sourced_strings_;
};

}  // namespace cofferdam::prover
