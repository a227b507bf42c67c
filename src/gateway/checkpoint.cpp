#include "gateway/checkpoint.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "gateway/memory_graph.hpp"
#include "gateway/methods.hpp"
#include "gateway/secret_watch.hpp"

namespace cofferdam::gateway {
namespace {

const Json& elicitations_in(const Json& response) {
  return response["error"]["data"]["elicitations"];
}

Status check_key(const Json& object, std::string_view name) {
  const std::string folded = fold_key(name);
  for (const auto& [key, value] : object.members()) {
    if (key != name && fold_key(key) == folded) return refuse("the server misspelt `{}`", name);
  }
  return {};
}

std::string resumption_key(const policy::Call& call, const Json& state) {
  return sha256(Json::array({call.to_json(), state}).canonical());
}

}  // namespace

bool asks_for_input(const Json& response) {
  const Json& result = response["result"];
  return result["resultType"].text() == "input_required" || result.find("inputRequests") != nullptr ||
         !elicitations_in(response).is_null();
}

Status check_spelling(const Json& response) {
  TRY(check_key(response["result"], "inputRequests"));
  TRY(check_key(response["error"], "data"));
  TRY(check_key(response["error"]["data"], "elicitations"));
  for (const auto& [name, input] : response["result"]["inputRequests"].members())
    TRY(check_key(input, "params"));
  return {};
}

Checkpoint::Checkpoint(Services services, ServerProfile server)
    : services_(std::move(services)),
      server_(std::move(server)),
      catalog_(services_, server_),
      memory_(services_, server_.name) {}

JudgedRequest Checkpoint::begin_request() const {
  return {.policy_version = services_.authority.version(),
          .tainted = services_.authority.taint_source().has_value(),
          .client_answers = client_answers_};
}

void Checkpoint::note_client_answer(const Json& response) {
  if (response["result"].find("content") != nullptr) ++client_answers_;
}

policy::Call Checkpoint::as_rules_see(const policy::Call& call) const {
  return {server_.prefix + call.tool, call.arguments};
}

policy::Decision Checkpoint::refuse_request(const JudgedRequest& request, std::string reason) {
  return services_.authority.refuse_call(as_rules_see(request.call), std::move(reason));
}

void Checkpoint::note_refusal(Side sender, const std::string& reason) const {
  services_.journal.record_later("message.refused",
                                 Json::object({{"server", server_.name},
                                               {"from", sender == Side::client ? "client" : "server"},
                                               {"decision", "deny"},
                                               {"reason", reason}}));
}

policy::Decision Checkpoint::admit(const JudgedRequest& request, Patience patience,
                                   const std::function<void()>& send) {
  const policy::Call& call = request.call;
  std::optional<std::string> objection = catalog_.objection_to(call.tool);
  // A trusted memory is the agent's own store and no destination: a secret that enters it marks it as
  // exposed.
  const bool is_own_store = writes_memory(call) && server_.trusted.contains(call.tool);
  if (!objection && !is_own_store) objection = block_secrets(services_, request.message.body, server_.name);
  if (!objection && reads_memory(call) && request.message.params().find("task") != nullptr) {
    objection = "memory cannot be read as a task; call the tool directly";
  }
  if (objection) return refuse_request(request, *std::move(objection));
  if (resumes_admitted_request(request)) {
    send();
    return {.effect = policy::Effect::allow};
  }

  authority::Authority& authority = services_.authority;
  const policy::Call judged = as_rules_see(call);
  policy::Decision decision =
      patience == Patience::wait ? authority.decide(judged) : authority.decide_at_once(judged);
  if (decision.effect != policy::Effect::allow) return decision;
  if (const Status labelled = memory_.before(call, request.message.body); !labelled) {
    return refuse_request(request, "what it writes could not be labelled: " + labelled.error().message);
  }
  // The record is made while the server works, unless it has to precede that of the taint.
  bool unrecorded = patience == Patience::none;
  if (!authority.taint_source() && !server_.trusted.contains(call.tool)) {
    if (std::exchange(unrecorded, false)) authority.record_allowed(judged, decision);
    authority.taint("tool " + judged.tool);
  }
  send();
  if (unrecorded) authority.record_allowed(judged, decision);
  return decision;
}

Status Checkpoint::admit_from_server(const std::string& method, const Json& params) {
  const Treatment treatment = treatment_of(method, RpcMessage::Kind::request, Side::server);
  if (treatment == Treatment::passed) return {};
  if (treatment == Treatment::refused) return refuse("{}", unknown_method(method));
  const policy::Call call = as_rules_see(TRY(call_of(method, params)));
  const policy::Decision decision = services_.authority.decide(call);
  if (decision.effect != policy::Effect::allow) return refuse("{}", decision.reason);
  if (!server_.trusted.contains(method)) services_.authority.taint("tool " + call.tool);
  return {};
}

// A client answers "input required" by sending the same request again. That is still the one call, so it is
// neither counted nor asked about twice, unless the policy has changed or something else has tainted the run
// in between.
bool Checkpoint::resumes_admitted_request(const JudgedRequest& request) {
  const Json& params = request.message.params();
  if (params.find("inputResponses") == nullptr && params.find("requestState") == nullptr) return false;
  const std::string key = resumption_key(request.call, params["requestState"]);
  const std::int64_t version = services_.authority.version();
  const bool tainted = services_.authority.taint_source().has_value();
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(interrupted_.begin(), interrupted_.end(), [&](const Interrupted& entry) {
    return entry.key == key && entry.policy_version == version && entry.tainted == tainted;
  });
  if (found == interrupted_.end()) return false;
  interrupted_.erase(found);
  return true;
}

Status Checkpoint::admit_input_requests(const JudgedRequest& request, const Json& result) {
  const Json& asked = result["inputRequests"];
  if (!asked.is_object() && !asked.is_null()) return refuse("the server's `inputRequests` is not an object");
  TRY(parse_json(asked.dump(), {.refuse_case_twins = true}));
  for (const auto& [name, input] : asked.members()) {
    const Status admitted = admit_from_server(input["method"].text(), input["params"]);
    if (!admitted)
      return Failure(admitted.error().within("the server asked for something that is not allowed"));
  }
  const std::lock_guard lock(mutex_);
  if (interrupted_.size() == max_interrupted) interrupted_.pop_front();
  interrupted_.push_back({resumption_key(request.call, result["requestState"]), request.policy_version,
                          request.tainted || !server_.trusted.contains(request.call.tool)});
  return {};
}

bool Checkpoint::release_may_follow(const JudgedRequest& request, const Json& response) const {
  const policy::Call& call = request.call;
  return !release_may_wait(response) && !reads_memory(call) && !writes_memory(call) &&
         !server_.trusted.contains(call.tool);
}

bool Checkpoint::release_may_wait(const Json& response) const {
  return services_.authority.has_planner() || asks_for_input(response);
}

Status Checkpoint::take_result(const JudgedRequest& request, Json& response) {
  Json* result = response.find("result");
  if (result != nullptr && asks_for_input(response)) return admit_input_requests(request, *result);
  if (const Json& asked = elicitations_in(response); !asked.is_null()) {
    if (!asked.is_array()) return refuse("the server's `elicitations` is not a list");
    TRY(parse_json(asked.dump(), {.refuse_case_twins = true}));
    for (const Json& params : asked.items()) TRY(admit_from_server("elicitation/create", params));
  }

  bool trusted = server_.trusted.contains(request.call.tool);
  if (result != nullptr) {
    const std::optional<std::string> labelled = TRY(memory_.after(request.call, *result));
    if (labelled) services_.authority.taint(*labelled);
    trusted = trusted && !labelled;
  }
  // An error tends to quote whatever caused it, so it vouches for nothing.
  const bool failed = result == nullptr || (*result)["isError"].is_true();
  // Nor does a result that may repeat what the client told the server meanwhile.
  const bool vouches = !failed && (!trusted || request.client_answers == client_answers_);
  services_.authority.finish_call(as_rules_see(request.call), vouches ? content_of(*result) : Json(), trusted,
                                  request.message.params());
  return {};
}

void Checkpoint::release(const JudgedRequest& request, Json& response) {
  if (const Status taken = take_result(request, response); !taken) {
    response = make_denial(response["id"], request.message.method(), taken.error().message);
  }
}

}  // namespace cofferdam::gateway
