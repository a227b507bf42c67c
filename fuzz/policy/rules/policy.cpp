// The input is a call, a newline and a policy in JSON or TOML. A policy that loads is read back from its own
// text with the same decision, and whatever it does not allow has a reason that is safe to print.
#include "policy/rules/policy.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/json/document.hpp"
#include "base/text/text.hpp"
#include "policy/authoring/explain.hpp"
#include "policy/authoring/tools.hpp"

namespace cofferdam::policy {
namespace {

Status check_policy(std::string_view call_text, std::string_view policy_text) {
  const Policy policy = TRY(Policy::parse(TRY(parse_document(policy_text))));
  const Result<Policy> copy = Policy::parse(TRY(parse_json(policy.to_json().dump())));
  if (!copy) std::abort();
  lint(policy);
  const Call call = TRY(Call::from_json(TRY(parse_json(call_text))));
  explain(policy, call, {});
  const Decision decision = decide(policy, call);
  if (decision.effect != decide(*copy, call).effect) std::abort();
  if (decision.reason.empty() != (decision.effect == Effect::allow)) std::abort();
  if (printable(decision.reason) != decision.reason) std::abort();
  if (decision.effect != Effect::deny && !policy.may_call(call.tool)) std::abort();
  return {};
}

}  // namespace
}  // namespace cofferdam::policy

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::size_t end = std::min(input.find('\n'), size);
  (void)cofferdam::policy::check_policy(input.substr(0, end), input.substr(end));
  return 0;
}
