#include "authority/change.hpp"

#include <set>

#include "authority/tool_set.hpp"
#include "policy/tools.hpp"
#include "prover/prover.hpp"

namespace cofferdam::authority {
namespace {

// The rules of `document` that `other` lacks, in words.
Json rules_only_in(const Json& document, const Json& other) {
  std::multiset<std::string> others;
  for (const Json& rule : other["rules"].items()) others.insert(rule.canonical());
  Json words = Json::array();
  for (const Json& rule : document["rules"].items()) {
    const auto twin = others.find(rule.canonical());
    if (twin == others.end()) {
      words.push(policy::describe_rule(rule));
    } else {
      others.erase(twin);
    }
  }
  return words;
}

}  // namespace

Json describe_change(const policy::Policy& before, const policy::Policy& after) {
  const prover::Comparison comparison = prover::compare(before, after);
  const Json old_document = before.to_json();
  const Json new_document = after.to_json();
  Json change = Json::object({{"verdict", prover::name_of(comparison.verdict)},
                              {"added", rules_only_in(new_document, old_document)},
                              {"removed", rules_only_in(old_document, new_document)}});
  if (comparison.witness) {
    change.set("witness", comparison.witness->to_json()).set("example", comparison.witness->describe());
  }
  if (comparison.verdict == prover::Verdict::unknown) change.set("doubt", comparison.reason);
  return change;
}

bool is_narrowing(const Json& change) {
  return change["verdict"].text() == prover::name_of(prover::Verdict::narrowing);
}

bool widens_only(const policy::Policy& before, const policy::Policy& after,
                 const std::vector<std::string>& globs) {
  if (globs.empty()) return false;
  const Result<policy::Policy> forbids = rules_for_tools(globs, "forbid");
  if (!forbids) return false;
  const Result<policy::Policy> elsewhere = after.with_rules_of(*forbids);
  return elsewhere && prover::compare(before, *elsewhere).verdict == prover::Verdict::narrowing;
}

std::optional<Answer> answer_given_with(const Proposal& proposal, const Approvals& approvals) {
  if (!proposal.approved || approvals.approver() != Approver::person) return std::nullopt;
  return Answer{true, proposal.by};
}

}  // namespace cofferdam::authority
