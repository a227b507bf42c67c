// The little of Z3 that the prover uses: Booleans and linear integer arithmetic.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace cofferdam::prover {

/// A formula or an integer expression. It lives as long as its `Smt`.
enum class Term : std::uint32_t {};

/// Not thread-safe.
class Smt {
 public:
  /// Fails if Z3 is not installed.
  static Result<std::unique_ptr<Smt>> start();
  ~Smt();

  Term constant(bool value);
  Term new_flag();
  Term negate(Term formula);
  Term all(const std::vector<Term>& formulas);
  Term any(const std::vector<Term>& formulas);
  Term implies(Term premise, Term conclusion) { return any({negate(premise), conclusion}); }
  Term equal(Term left, Term right);

  /// From decimal digits, with an optional minus.
  Term integer(const std::string& digits);
  Term new_integer();
  Term at_most(Term left, Term right);
  /// `divisor` must be a positive constant.
  Term is_multiple(Term value, Term divisor);
  /// `base`, plus one for each of `formulas` that holds.
  Term count(Term base, const std::vector<Term>& formulas);

 private:
  friend class Solver;
  Smt();
  struct State;
  std::unique_ptr<State> state_;
};

/// A set of assertions. Solvers of one `Smt` must be destroyed in the reverse of the order they were made in.
class Solver {
 public:
  enum class Answer : std::uint8_t { satisfiable, impossible, unknown };

  explicit Solver(Smt& smt);
  Solver(const Solver&) = delete;
  ~Solver();

  void require(Term formula);
  /// Holds in the model if it easily can. It never changes the answer.
  void prefer(Term formula);
  Answer check();

  /// In the model of the last satisfiable check.
  bool is_true(Term formula);
  std::string digits_of(Term integer);

 private:
  struct State;
  Smt* smt_;
  std::unique_ptr<State> state_;
};

}  // namespace cofferdam::prover
