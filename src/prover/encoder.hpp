// Turns a condition into a formula over one symbolic JSON value.
//
// Types, Booleans, numbers and the members that some condition names are encoded exactly. Each test on a
// string, an array or an object's other members becomes a free flag, an atom, which `Search` then checks.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "prover/identities.hpp"
#include "prover/outcome.hpp"
#include "prover/smt.hpp"

namespace cofferdam::prover {

struct Atom {
  Literal literal;
  Term term;  ///< True if the literal is.
};

struct Symbol {
  Term present{};               ///< For a member: whether its object has it.
  std::array<Term, 6> types{};  ///< By `Json::Type`. Exactly one holds.
  Term truth{};
  std::optional<Term> number;  ///< Scaled to an integer.
  std::optional<Term> from_task;
  std::optional<Term> from_trusted;
  std::map<std::string, std::unique_ptr<Symbol>> members;
  std::optional<Term> other_members;  ///< How many there are, if that matters.

  std::map<std::uint32_t, Term> formulas;  ///< By the condition's identity.
  std::map<std::uint32_t, Term> atoms;
  /// The tests of all the members, which wait until every name is known.
  std::vector<std::pair<ConditionPtr, Term>> waiting;

  /// The atoms that the current model relies on, with the values that it gives them.
  std::map<std::uint32_t, Atom> needed;
  /// The conditions that `needed` already accounts for.
  std::set<std::uint32_t> explained;

  [[nodiscard]] Term is(Json::Type type) const { return types.at(static_cast<std::size_t>(type)); }
};

class Encoder {
 public:
  /// Requires of `solver` that the root passes `condition`.
  Encoder(Smt& smt, Solver& solver, Identities& identities, ConditionPtr condition);

  [[nodiscard]] Symbol& root() { return *root_; }
  /// Fills each symbol's `needed` from the solver's model. Any value that has the model's types, numbers and
  /// members and agrees with those atoms passes the condition.
  void explain_model();
  Json::Type type_in_model(const Symbol& symbol);
  Json number_in_model(const Symbol& symbol);

 private:
  std::unique_ptr<Symbol> new_symbol();
  Symbol& member_of(Symbol& object, const std::string& name);
  Term number_of(Symbol& symbol);
  Term scaled(const policy::Decimal& number);

  Term encode(Symbol& symbol, const ConditionPtr& condition);
  Term translate(Symbol& symbol, const ConditionPtr& condition);
  /// What the condition says of a value of the type that it is about.
  Term translate_leaf(Symbol& symbol, const ConditionPtr& condition);
  Term translate_one_of(Symbol& symbol, const ConditionPtr& condition);
  Term translate_source(Symbol& symbol, policy::Source source);
  Term new_atom(Symbol& symbol, const ConditionPtr& condition);
  /// "Equals `value`", for an array or an object, in terms of its parts.
  const ConditionPtr& spelled_out(const Json& value);
  void define_waiting(Symbol& symbol);
  Term define_over_members(Symbol& symbol, const ConditionPtr& condition);

  bool is_true(Symbol& symbol, const ConditionPtr& condition);
  void explain(Symbol& symbol, const ConditionPtr& condition);
  void explain_leaf(Symbol& symbol, const ConditionPtr& condition);
  void need_atom(Symbol& symbol, const ConditionPtr& condition);

  Smt& smt_;
  Solver& solver_;
  Identities& identities_;
  ConditionPtr condition_;
  /// One more than any number in the condition has, so that there is a value between any two of those.
  std::int64_t places_;
  std::unique_ptr<Symbol> root_;
  std::map<const Json*, ConditionPtr> spelled_out_;
};

}  // namespace cofferdam::prover
