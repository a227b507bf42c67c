// Z3's C functions, loaded when the first proof needs them. Linking Z3 would slow the start of every command.
// Only smt.cpp uses this.
#pragma once

#include <z3.h>

#include "base/error.hpp"

// clang-format off
#define COFFERDAM_Z3_FUNCTIONS(F) \
  F(ast_vector_dec_ref) F(ast_vector_get) F(ast_vector_inc_ref) F(ast_vector_size) \
  F(dec_ref) F(del_config) F(del_context) F(get_bool_value) \
  F(get_numeral_string) F(inc_ref) F(mk_add) F(mk_and) \
  F(mk_bool_sort) F(mk_config) F(mk_context_rc) F(mk_eq) \
  F(mk_false) F(mk_fresh_const) F(mk_int_sort) F(mk_ite) \
  F(mk_le) F(mk_mod) F(mk_not) F(mk_numeral) \
  F(mk_or) F(mk_params) F(mk_simple_solver) F(mk_string_symbol) \
  F(mk_true) F(model_dec_ref) F(model_eval) F(model_inc_ref) \
  F(params_dec_ref) F(params_inc_ref) F(params_set_bool) F(params_set_uint) \
  F(set_error_handler) F(solver_assert) F(solver_check_assumptions) F(solver_dec_ref) \
  F(solver_get_model) F(solver_get_unsat_core) F(solver_inc_ref) F(solver_pop) \
  F(solver_push) F(solver_set_params)
// clang-format on

namespace cofferdam::prover {

/// `mk_and` is `Z3_mk_and`, and so on. The library stays loaded.
struct Z3Library {
  static Result<Z3Library> load(const char* file = "libz3.so.4");

// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared.
#define COFFERDAM_Z3_MEMBER(name) decltype(&Z3_##name) name = nullptr;
  COFFERDAM_Z3_FUNCTIONS(COFFERDAM_Z3_MEMBER)
#undef COFFERDAM_Z3_MEMBER
};

}  // namespace cofferdam::prover
