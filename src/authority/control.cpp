#include "authority/control.hpp"

namespace cofferdam::authority {
namespace {

std::string sender_of(const Json& request) {
  return request["by"].text().empty() ? "user" : request["by"].text();
}

Result<Json> answer_question(Authority& authority, const Json& request) {
  if (!request["approved"].is_bool()) return bad_input("`approved` must be true or false");
  TRY(authority.approvals().answer(request["id"].text(),
                                   {request["approved"].is_true(), sender_of(request)}));
  return Json::object({{"id", request["id"]}, {"approved", request["approved"]}});
}

Result<Json> report_policy(Authority& authority) {
  return Json::object({{"version", authority.version()},
                       {"policy", authority.policy().to_json()},
                       {"tainted", authority.taint_source().has_value()},
                       {"approver", name_of(authority.approvals().approver())}});
}

Result<Json> update_policy(Authority& authority, const Json& request) {
  policy::Policy draft = TRY(policy::Policy::parse(request["policy"]));
  Proposal proposal = read_proposal(request);
  if (request["add"].is_true()) {
    if (!proposal.version) proposal.version = authority.version();
    const Json in_force = authority.policy().to_json();
    Json joined = draft.to_json();
    std::vector<Json>& rules = joined.find("rules")->items();
    rules.insert(rules.begin(), in_force["rules"].items().begin(), in_force["rules"].items().end());
    draft = TRY(policy::Policy::parse(joined));
  }
  return authority.propose(draft, proposal).to_json();
}

Result<Json> decide_requested_call(Authority& authority, const Json& request) {
  const policy::Call call = TRY(policy::Call::from_json(request));
  return (request["dry_run"].is_true() ? authority.peek(call) : authority.decide(call)).to_json();
}

Result<Json> take_result(Authority& authority, const Json& request) {
  authority.finish_call(TRY(policy::Call::from_json(request)), request["result"],
                        request["trusted"].is_true());
  return Json::object({{"tainted", authority.taint_source().has_value()}});
}

Result<Json> take_taint(Authority& authority, const Json& request) {
  if (request["source"].text().empty()) return bad_input("`source` must say what was read");
  authority.taint(request["source"].text());
  return Json::object({{"tainted", true}});
}

}  // namespace

Proposal read_proposal(const Json& request) {
  return {.by = sender_of(request),
          .approved = request["approved"].is_true(),
          .dry_run = request["dry_run"].is_true(),
          .version = request["version"].to_int()};
}

std::optional<Result<Json>> answer_control(Authority& authority, const Json& request) {
  const std::string& verb = request["verb"].text();
  if (verb == "approvals") return Result<Json>(authority.approvals().waiting());
  if (verb == "approve") return answer_question(authority, request);
  if (verb == "policy") return report_policy(authority);
  if (verb == "policy.update") return update_policy(authority, request);
  if (verb == "decide") return decide_requested_call(authority, request);
  if (verb == "result") return take_result(authority, request);
  if (verb == "taint") return take_taint(authority, request);
  return std::nullopt;
}

}  // namespace cofferdam::authority
