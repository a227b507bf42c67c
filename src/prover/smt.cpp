#include "prover/smt.hpp"

#include <z3.h>

#include <algorithm>
#include <utility>

#include "base/library/library.hpp"

namespace cofferdam::prover {

struct Smt::State {
  Z3_context z3 = nullptr;
  std::vector<Z3_ast> terms;
  /// Making a solver costs more than most queries do, so each is used again under a new scope.
  std::vector<Z3_solver> idle_solvers;

  Term keep(Z3_ast ast) {
    Z3_inc_ref(z3, ast);
    terms.push_back(ast);
    return static_cast<Term>(terms.size() - 1);
  }
  [[nodiscard]] Z3_ast ast(Term term) const { return terms[static_cast<std::size_t>(term)]; }
  [[nodiscard]] std::vector<Z3_ast> asts(const std::vector<Term>& list) const {
    std::vector<Z3_ast> result;
    result.reserve(list.size());
    for (const Term term : list) result.push_back(ast(term));
    return result;
  }

  Z3_solver take_solver() {
    if (!idle_solvers.empty()) {
      Z3_solver solver = idle_solvers.back();
      idle_solvers.pop_back();
      return solver;
    }
    Z3_solver solver = Z3_mk_simple_solver(z3);
    Z3_solver_inc_ref(z3, solver);
    // A limit on steps, since Z3's time-out leaves a thread behind in a process that forks.
    constexpr unsigned steps_per_check = 3'000'000;
    Z3_params parameters = Z3_mk_params(z3);
    Z3_params_inc_ref(z3, parameters);
    Z3_params_set_uint(z3, parameters, Z3_mk_string_symbol(z3, "rlimit"), steps_per_check);
    // On `multipleOf`, the default arithmetic solver takes many seconds to reach that limit.
    constexpr unsigned simplex = 2;
    Z3_params_set_uint(z3, parameters, Z3_mk_string_symbol(z3, "arith.solver"), simplex);
    Z3_params_set_bool(z3, parameters, Z3_mk_string_symbol(z3, "ctrl_c"), false);
    Z3_solver_set_params(z3, solver, parameters);
    Z3_params_dec_ref(z3, parameters);
    return solver;
  }
};

Result<std::unique_ptr<Smt>> Smt::start() {
  TRY(load_libraries({Library::z3}));
  return std::unique_ptr<Smt>(new Smt);
}

Smt::Smt() : state_(std::make_unique<State>()) {
  Z3_config config = Z3_mk_config();
  state_->z3 = Z3_mk_context_rc(config);
  Z3_del_config(config);
  // The default handler exits. Without one, a check that fails is undecided.
  Z3_set_error_handler(state_->z3, nullptr);
}

Smt::~Smt() {
  for (Z3_solver solver : state_->idle_solvers) Z3_solver_dec_ref(state_->z3, solver);
  for (Z3_ast ast : state_->terms) Z3_dec_ref(state_->z3, ast);
  Z3_del_context(state_->z3);
}

Term Smt::constant(bool value) {
  return state_->keep(value ? Z3_mk_true(state_->z3) : Z3_mk_false(state_->z3));
}

Term Smt::new_flag() {
  return state_->keep(Z3_mk_fresh_const(state_->z3, "flag", Z3_mk_bool_sort(state_->z3)));
}

Term Smt::negate(Term formula) {
  return state_->keep(Z3_mk_not(state_->z3, state_->ast(formula)));
}

Term Smt::all(const std::vector<Term>& formulas) {
  if (formulas.empty()) return constant(true);
  return state_->keep(
      Z3_mk_and(state_->z3, static_cast<unsigned>(formulas.size()), state_->asts(formulas).data()));
}

Term Smt::any(const std::vector<Term>& formulas) {
  if (formulas.empty()) return constant(false);
  return state_->keep(
      Z3_mk_or(state_->z3, static_cast<unsigned>(formulas.size()), state_->asts(formulas).data()));
}

Term Smt::equal(Term left, Term right) {
  return state_->keep(Z3_mk_eq(state_->z3, state_->ast(left), state_->ast(right)));
}

Term Smt::integer(const std::string& digits) {
  return state_->keep(Z3_mk_numeral(state_->z3, digits.c_str(), Z3_mk_int_sort(state_->z3)));
}

Term Smt::new_integer() {
  return state_->keep(Z3_mk_fresh_const(state_->z3, "integer", Z3_mk_int_sort(state_->z3)));
}

Term Smt::at_most(Term left, Term right) {
  return state_->keep(Z3_mk_le(state_->z3, state_->ast(left), state_->ast(right)));
}

Term Smt::is_multiple(Term value, Term divisor) {
  const Term remainder = state_->keep(Z3_mk_mod(state_->z3, state_->ast(value), state_->ast(divisor)));
  return equal(remainder, integer("0"));
}

Term Smt::count(Term base, const std::vector<Term>& formulas) {
  Z3_ast one = state_->ast(integer("1"));
  Z3_ast zero = state_->ast(integer("0"));
  std::vector<Term> parts = {base};
  for (const Term formula : formulas)
    parts.push_back(state_->keep(Z3_mk_ite(state_->z3, state_->ast(formula), one, zero)));
  return state_->keep(Z3_mk_add(state_->z3, static_cast<unsigned>(parts.size()), state_->asts(parts).data()));
}

struct Solver::State {
  Z3_context z3;
  Z3_solver solver;
  Z3_model model = nullptr;
  std::vector<Z3_ast> preferences;  ///< Flags, each of which implies a preferred formula.

  void set_model(Z3_model next) {
    if (next != nullptr) Z3_model_inc_ref(z3, next);
    if (model != nullptr) Z3_model_dec_ref(z3, model);
    model = next;
  }

  /// Gives up the preferences that the last check blamed. False if it blamed none.
  bool drop_blamed_preferences() {
    Z3_ast_vector core = Z3_solver_get_unsat_core(z3, solver);
    Z3_ast_vector_inc_ref(z3, core);
    const unsigned size = Z3_ast_vector_size(z3, core);
    for (unsigned index = 0; index < size; ++index)
      std::erase(preferences, Z3_ast_vector_get(z3, core, index));
    Z3_ast_vector_dec_ref(z3, core);
    return size > 0;
  }

  [[nodiscard]] Z3_ast evaluate(Z3_ast term) const {
    Z3_ast value = term;
    Z3_model_eval(z3, model, term, true, &value);
    return value;
  }
};

Solver::Solver(Smt& smt)
    : smt_(&smt), state_(std::make_unique<State>(State{smt.state_->z3, smt.state_->take_solver()})) {
  Z3_solver_push(state_->z3, state_->solver);
}

Solver::~Solver() {
  state_->set_model(nullptr);
  Z3_solver_pop(state_->z3, state_->solver, 1);
  smt_->state_->idle_solvers.push_back(state_->solver);
}

void Solver::require(Term formula) {
  Z3_solver_assert(state_->z3, state_->solver, smt_->state_->ast(formula));
}

void Solver::prefer(Term formula) {
  const Term flag = smt_->new_flag();
  require(smt_->implies(flag, formula));
  state_->preferences.push_back(smt_->state_->ast(flag));
}

Solver::Answer Solver::check() {
  std::vector<Z3_ast>& preferences = state_->preferences;
  while (true) {
    const Z3_lbool answer = Z3_solver_check_assumptions(
        state_->z3, state_->solver, static_cast<unsigned>(preferences.size()), preferences.data());
    if (answer == Z3_L_TRUE) {
      state_->set_model(Z3_solver_get_model(state_->z3, state_->solver));
      return state_->model != nullptr ? Answer::satisfiable : Answer::unknown;
    }
    if (answer == Z3_L_FALSE && (preferences.empty() || !state_->drop_blamed_preferences()))
      return Answer::impossible;
    if (answer == Z3_L_UNDEF && std::exchange(preferences, {}).empty()) return Answer::unknown;
  }
}

bool Solver::is_true(Term formula) {
  return Z3_get_bool_value(state_->z3, state_->evaluate(smt_->state_->ast(formula))) == Z3_L_TRUE;
}

std::string Solver::digits_of(Term integer) {
  const Term value = smt_->state_->keep(state_->evaluate(smt_->state_->ast(integer)));
  return Z3_get_numeral_string(state_->z3, smt_->state_->ast(value));
}

}  // namespace cofferdam::prover
