// The input is `{old, new, call}`. No call may fare better under a policy that was proven a narrowing.
#include "prover/prover.hpp"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam;
  const Json input = parse_json({reinterpret_cast<const char*>(data), size}).value_or(Json());
  const auto before = policy::Policy::parse(input["old"]);
  const auto after = policy::Policy::parse(input["new"]);
  const auto call = policy::Call::from_json(input["call"]);
  if (!before || !after || !call) return 0;
  const bool narrows = prover::compare(*before, *after, {Millis(200)}).verdict == prover::Verdict::narrowing;
  if (narrows && decide(*after, *call).effect > decide(*before, *call).effect) std::abort();
  return 0;
}
