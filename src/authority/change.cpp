#include "authority/change.hpp"

#include <set>

#include "authority/tool_set.hpp"
#include "ledger/events/authority.hpp"
#include "policy/authoring/tools.hpp"
#include "prover/prover.hpp"

namespace cofferdam::authority {
namespace {

// The rules of `document` that `other` lacks, in words.
std::vector<std::string> rules_only_in(const Json& document, const Json& other) {
  std::multiset<std::string> others;
  for (const Json& rule : other["rules"].items()) others.insert(rule.canonical());
  std::vector<std::string> words;
  for (const Json& rule : document["rules"].items()) {
    const auto twin = others.find(rule.canonical());
    if (twin == others.end()) {
      words.push_back(policy::describe_rule(rule));
    } else {
      others.erase(twin);
    }
  }
  return words;
}

}  // namespace

Change describe_change(const policy::Policy& before, const policy::Policy& after) {
  const prover::Comparison comparison = prover::compare(before, after);
  const Json old_document = before.to_json();
  const Json new_document = after.to_json();
  Change change{.added = rules_only_in(new_document, old_document),
                .removed = rules_only_in(old_document, new_document)};
  if (comparison.verdict == prover::Verdict::narrowing) change.verdict = Verdict::narrowing;
  if (comparison.verdict == prover::Verdict::expansion) change.verdict = Verdict::expansion;
  if (comparison.verdict == prover::Verdict::unknown) change.doubt = comparison.reason;
  if (comparison.witness) {
    change.witness = comparison.witness->to_json();
    change.example = comparison.witness->describe();
  }
  return change;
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

void record_refusal(Journal& journal, const Update& update) {
  (void)journal.record(events::PolicyRefused{
      .version = update.version, .reason = update.reason, .question = encode(update.question)});
}

}  // namespace cofferdam::authority
