#include <algorithm>

#include "base/json/fields.hpp"
#include "base/text/text.hpp"
#include "config/sections/tools_section.hpp"
#include "run/control/control.hpp"
#include "service/api/operations.hpp"
#include "service/operator/live.hpp"
#include "service/operator/records.hpp"

namespace cofferdam::service {
namespace {

/// Sends a verb that may wait for the approver.
template <class Verb>
Result<typename Verb::Reply> ask_run(const Exchange& exchange, const fleet::Holder& holder,
                                     const Verb& request) {
  const Millis patience = exchange.backend.options.ceiling.tools->approvals.timeout + std::chrono::minutes(5);
  return run::send_control(exchange.backend.host, holder.run(), request, patience);
}

template <class Verb>
Status answer_from_run(Exchange& exchange, const Verb& request) {
  const SandboxKey key = TRY(exchange.sandbox());
  const Fleet::Lease holder = TRY(exchange.backend.fleet.lease(key));
  return exchange.reply(200, encode(TRY(ask_run(exchange, *holder, request))));
}

policy::Call read_call(Fields& fields) {
  const Json& arguments = fields.value("arguments");
  if (!arguments.is_null() && !arguments.is_object()) fields.reject("arguments", "must be an object");
  return {fields.required_text("tool"), arguments.is_null() ? Json::object() : arguments};
}

Status decide_call(Exchange& exchange) {
  const Json body = TRY(exchange.body());
  Fields fields(body, "the request");
  const run::verbs::Decide request{{read_call(fields)}, fields.flag("dry_run").value_or(false)};
  TRY(fields.finish());
  return answer_from_run(exchange, request);
}

Status report_result(Exchange& exchange) {
  const Json body = TRY(exchange.body());
  Fields fields(body, "the request");
  const run::verbs::TakeResult request{
      {read_call(fields)}, fields.value("result"), fields.flag("trusted").value_or(false)};
  TRY(fields.finish());
  return answer_from_run(exchange, request);
}

Status get_policy(Exchange& exchange) {
  return answer_from_run(exchange, run::verbs::GetPolicy());
}

Status update_policy(Exchange& exchange) {
  const SandboxKey key = TRY(exchange.sandbox());
  const Json policy = TRY(exchange.body());
  if (!policy["rules"].is_array()) return bad_input(R"(the body must be a policy: {{"rules": [...]}})");
  const Fleet::Lease holder = TRY(exchange.backend.fleet.lease(key));
  if (const auto excess = TRY(find_excess(exchange.backend.options.ceiling, {.policy = policy}))) {
    return reply_with_excess(exchange, *excess);
  }
  const run::verbs::UpdatePolicy offer{{.document = policy, .proposal = {.by = exchange.caller.describe()}}};
  const authority::Update update = TRY(ask_run(exchange, *holder, offer));
  if (!update.applied) return exchange.reply(403, encode(update).set("error", update.reason));
  TRY(exchange.backend.fleet.keep_policy(key, holder->run()));
  return exchange.reply(200, encode(update));
}

Status list_approvals(Exchange& exchange) {
  const Backend& backend = exchange.backend;
  Json approvals = Json::array();
  for (const auto& [run, live] : ask_live_runs(backend.host, run::live_runs(backend.host))) {
    if (live.questions.empty()) continue;
    const events::RunStart start = TRY(start_of_run(backend.ledger, run));
    const Origin origin{start.owner, start.name, start.tags.campaign};
    for (const authority::Question& question : live.questions)
      approvals.push(origin.added_to(listed_question(question, run)));
  }
  return exchange.reply(200, Json::object({{"approvals", std::move(approvals)}}));
}

/// Has the code ENOENT, and says what became of the question.
Status refuse_late_answer(const Exchange& exchange) {
  const auto why = TRY(why_question_is_closed(exchange.backend.ledger, exchange.parameter("run"),
                                              exchange.parameter("question")));
  if (!why) return no_such("question");
  return Failure(Error{"the question is closed, because " + printable(*why), Fault::bad_input, ENOENT});
}

Status answer_approval(Exchange& exchange) {
  const Backend& backend = exchange.backend;
  const Json body = TRY(exchange.body());
  Fields fields(body, "the request");
  const std::optional<bool> approved = fields.flag("approved");
  if (!approved) fields.reject("approved", "must be true or false");
  const Json& named = fields.value("scope");
  const auto scope = named.is_null() ? authority::Scope::once : decode<authority::Scope>(named);
  if (!scope) fields.reject("scope", "must be once, run or always");
  TRY(fields.finish());

  const events::RunStart start = TRY(start_of_run(backend.ledger, exchange.parameter("run")));
  if (*approved && start.owner == exchange.caller.user) {
    return refuse("nobody approves what their own sandbox asks for; another approver must");
  }
  const std::string& run = exchange.parameter("run");
  if (!run::is_live(backend.host, run)) return refuse_late_answer(exchange);

  const run::verbs::Approve request{
      {exchange.parameter("question"), *approved}, exchange.caller.describe(), *scope};
  // A yes to a request waits for the checks of its route.
  const auto answered = run::send_control(backend.host, run, request, std::chrono::minutes(1));
  if (!answered)
    return answered.error().fault == Fault::bad_input ? refuse_late_answer(exchange)
                                                      : Failure(answered.error());
  return exchange.reply(200, encode(*answered));
}

}  // namespace

std::vector<Operation> policy_operations() {
  return {
      {"decideCall", "POST", "/v1/sandboxes/{label}/decisions", {Role::user}, decide_call},
      {"reportResult", "POST", "/v1/sandboxes/{label}/results", {Role::user}, report_result},
      {"getPolicy", "GET", "/v1/sandboxes/{label}/policy", {Role::user}, get_policy},
      {"updatePolicy", "PUT", "/v1/sandboxes/{label}/policy", {Role::user}, update_policy},
      {"listApprovals", "GET", "/v1/approvals", {Role::approver}, list_approvals},
      {"answerApproval", "POST", "/v1/runs/{run}/approvals/{question}", {Role::approver}, answer_approval}};
}

}  // namespace cofferdam::service
