#include "gateway/relay/checkpoint.hpp"

#include <algorithm>

#include "authority/journal/excerpt.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "gateway/guards/memory_graph.hpp"
#include "gateway/link/uplink.hpp"
#include "gateway/mcp/methods.hpp"
#include "gateway/relay/tasks.hpp"

namespace cofferdam::gateway {
namespace {

const Json& elicitations_in(const Json& response) {
  return response["error"]["data"]["elicitations"];
}

std::string resumption_key(const policy::Call& call, const Json& state) {
  return sha256(Json::array({call.to_json(), state}).canonical());
}

policy::Decision denial_for(std::string reason) {
  return {.effect = policy::Effect::deny, .reason = std::move(reason)};
}

}  // namespace

Status check_key(const Json& object, std::string_view name) {
  for (const auto& [key, value] : object.members()) {
    // Folding never makes a key longer.
    if (key.size() >= name.size() && key != name && fold_key(key) == fold_key(name))
      return refuse("the server misspelt `{}`", name);
  }
  return {};
}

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

Checkpoint::Checkpoint(Uplink& uplink, std::size_t place, const ServerProfile& server,
                       authority::ToolSet trusted)
    : uplink_(uplink),
      place_(place),
      prefix_(server.prefix),
      trusted_(std::move(trusted)),
      tasks_(std::make_shared<TaskTable>()) {}

bool Checkpoint::has_pins() const {
  return or_abandon(uplink_.ask(protocol::HasPins{{place_}}));
}

bool Checkpoint::needs_tools() const {
  return uplink_.standing()->needs_tools;
}

Result<std::vector<Json>> Checkpoint::learn(std::vector<Json> tools) const {
  return uplink_.ask(protocol::Learn{{place_}, std::move(tools)});
}

void Checkpoint::prepare() const {
  or_abandon(uplink_.ask(protocol::Prepare()));
}

std::optional<std::string> Checkpoint::find_secret(const Json& message) const {
  if (!uplink_.standing()->watches_secrets) return std::nullopt;
  auto reason = uplink_.ask(protocol::Screen{{{place_}, message.dump()}});
  return reason ? *std::move(reason) : "it could not be searched for secrets: " + reason.error().message;
}

void Checkpoint::note_seen(const Json& message, std::string_view subject) const {
  if (uplink_.standing()->watches_secrets)
    or_abandon(uplink_.ask(protocol::Show{{{place_}, message.dump()}, std::string(subject)}));
}

JudgedRequest Checkpoint::begin_request() const {
  const auto standing = uplink_.standing();
  return {
      .policy_version = standing->version, .tainted = standing->tainted, .client_answers = client_answers_};
}

void Checkpoint::note_client_answer(const Json& response) {
  if (response["result"].find("content") != nullptr) ++client_answers_;
}

policy::Decision Checkpoint::refuse_request(const JudgedRequest& request, std::string reason) const {
  // Arguments that are too large for a message must not keep the refusal out of the ledger.
  if (!uplink_.ask(protocol::Refuse{{{place_}, request.call}, reason}))
    or_abandon(uplink_.ask(protocol::Refuse{{{place_}, {request.call.tool}}, reason}));
  return denial_for(std::move(reason));
}

void Checkpoint::note_refusal(Side sender, const std::string& reason) const {
  uplink_.note(protocol::Dropped{place_, sender, reason});
}

std::optional<std::string> Checkpoint::objection_to(const JudgedRequest& request) const {
  const policy::Call& call = request.call;
  if (uplink_.standing()->doubtful.at(place_).contains(call.tool)) {
    if (auto objection = or_abandon(uplink_.ask(protocol::GetObjection{{{place_}, call.tool}})))
      return objection;
  }
  // A trusted memory is the agent's own store and no destination: a secret that enters it marks it as
  // exposed.
  if (!writes_memory(call) || !trusted_.contains(call.tool)) {
    if (auto objection = find_secret(request.message.body)) return objection;
  }
  return std::nullopt;
}

std::optional<policy::Decision> Checkpoint::allow_alone(const policy::Call& call) const {
  const auto standing = uplink_.standing();
  const bool has_consequences = writes_memory(call) || (!standing->tainted && !trusted_.contains(call.tool));
  if (standing->judges.empty() || has_consequences ||
      authority::weight_of(call.arguments) > authority::max_recorded_arguments) {
    return std::nullopt;
  }
  const std::string tool = prefix_ + call.tool;
  std::optional<policy::Decision> first;
  for (const policy::Policy& judge : standing->judges) {
    policy::Decision decision = policy::decide(judge, tool, call.arguments, {.tainted = standing->tainted});
    if (decision.effect != policy::Effect::allow) return std::nullopt;
    if (!first) first = std::move(decision);
  }
  return first;
}

policy::Decision Checkpoint::admit(const JudgedRequest& request, Patience patience,
                                   const std::function<void()>& send) {
  const policy::Call& call = request.call;
  if (auto objection = objection_to(request)) return refuse_request(request, *std::move(objection));
  if (resumes_admitted_request(request)) {
    send();
    return {.effect = policy::Effect::allow};
  }
  if (std::optional<policy::Decision> allowed = allow_alone(call)) {
    // The record is made while the server works.
    send();
    uplink_.queue(protocol::Allowed{place_, call, allowed->rule});
    return *std::move(allowed);
  }
  Result<policy::Decision> decision = uplink_.ask(protocol::Admit{
      {{place_}, call}, patience == Patience::wait, writes_memory(call) ? request.message.body : Json()});
  if (!decision) return refuse_request(request, "it could not be judged: " + decision.error().message);
  if (decision->effect == policy::Effect::allow) send();
  return *std::move(decision);
}

Status Checkpoint::admit_from_server(const std::string& method, const Json& params) const {
  const Treatment treatment = treatment_of(method, RpcMessage::Kind::request, Side::server);
  if (treatment == Treatment::passed) return {};
  if (treatment == Treatment::refused) return refuse("{}", unknown_method(method));
  const policy::Call call = TRY(call_of(method, params));
  const policy::Decision decision = TRY(uplink_.ask(protocol::Admit{{{place_}, call}, true}));
  if (decision.effect != policy::Effect::allow) return refuse("{}", decision.reason);
  return {};
}

// A client answers "input required" by sending the same request again. That is still the one call, so it is
// neither counted nor asked about twice, unless the policy has changed or something else has tainted the run
// in between.
bool Checkpoint::resumes_admitted_request(const JudgedRequest& request) {
  const Json& params = request.message.params();
  if (params.find("inputResponses") == nullptr && params.find("requestState") == nullptr) return false;
  const std::string key = resumption_key(request.call, params["requestState"]);
  const auto standing = uplink_.standing();
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(interrupted_.begin(), interrupted_.end(), [&](const Interrupted& entry) {
    return entry.key == key && entry.policy_version == standing->version &&
           entry.tainted == standing->tainted;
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
                          request.tainted || !trusted_.contains(request.call.tool)});
  return {};
}

bool Checkpoint::release_may_follow(const JudgedRequest& request, const Json& response) const {
  const policy::Call& call = request.call;
  return !release_may_wait(response) && !reads_memory(call) && !writes_memory(call) &&
         !trusted_.contains(call.tool);
}

bool Checkpoint::release_may_wait(const Json& response) const {
  return uplink_.standing()->has_planner || asks_for_input(response) || task_begun_by(response) != nullptr;
}

Result<bool> Checkpoint::guard_memory(const policy::Call& call, Json& result) const {
  if (const auto added = writes_memory(call) ? facts_reported_new(result) : std::nullopt)
    TRY(uplink_.ask(protocol::Unlabel{{{place_}, call}, *added}));
  if (!reads_memory(call)) return false;
  const Sifting sifting = sift_labelled_facts(TRY(uplink_.ask(protocol::GetLabels{{place_}})), result);
  if (sifting.withheld > 0) uplink_.note(protocol::Withheld{place_, sifting.withheld});
  if (sifting.taint) TRY(uplink_.ask(protocol::Taint{*sifting.taint}));
  return sifting.taint.has_value();
}

Status Checkpoint::take_result(const JudgedRequest& request, Json& response, bool is_repeat) {
  Json* result = response.find("result");
  if (result != nullptr && asks_for_input(response)) return admit_input_requests(request, *result);
  if (const Json& asked = elicitations_in(response); !asked.is_null()) {
    if (!asked.is_array()) return refuse("the server's `elicitations` is not a list");
    TRY(parse_json(asked.dump(), {.refuse_case_twins = true}));
    for (const Json& params : asked.items()) TRY(admit_from_server("elicitation/create", params));
  }

  if (is_repeat && !reads_memory(request.call)) return {};
  const bool labelled = result != nullptr && TRY(guard_memory(request.call, *result));
  if (is_repeat) return {};
  const bool trusted =
      trusted_.contains(request.call.tool) && !labelled && request.call.tool != foreign_task_call;
  // An error tends to quote whatever caused it, so it vouches for nothing.
  const bool failed = result == nullptr || (*result)["isError"].is_true();
  // Nor does a result that may repeat what the client told the server meanwhile.
  const bool vouches = !failed && (!trusted || request.client_answers == client_answers_);
  Json content = vouches ? content_of(*result) : Json();
  if (const auto standing = uplink_.standing(); !trusted && standing->tainted && !standing->has_planner) {
    uplink_.queue(protocol::Returned{place_, request.call.tool, authority::weight_of(content)});
    return {};
  }
  TRY(uplink_.ask(
      protocol::Finish{{{place_}, request.call}, std::move(content), trusted, request.message.params()}));
  return {};
}

void Checkpoint::release(const JudgedRequest& request, Json& response) {
  const Status taken =
      task_begun_by(response) != nullptr ? begin_task(request, response) : take_result(request, response);
  if (!taken) {
    response = make_denial(response["id"], request.message.method(), taken.error().message);
  }
}

}  // namespace cofferdam::gateway
