// What a checkpoint does about tasks.
#include "gateway/relay/tasks.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "gateway/link/uplink.hpp"
#include "gateway/mcp/methods.hpp"

namespace cofferdam::gateway {
namespace {

bool is_payload_key(std::string_view key) {
  const std::string folded = fold_key(key);
  return folded == fold_key("result") || folded == fold_key("error") || folded == fold_key("inputRequests");
}

void mark_as_failed(Json& state, const std::string& reason) {
  std::erase_if(state.members(), [](const Json::Member& member) { return is_payload_key(member.first); });
  const Json error = make_error(Json(), RpcCode::denied, "Cofferdam denied this task: " + reason)["error"];
  state.set("status", "failed").set("statusMessage", error["message"]).set("error", error);
}

}  // namespace

std::shared_ptr<Task> TaskTable::add_locked(const std::string& id) {
  if (order_.size() == max_tasks) {
    tasks_.erase(order_.front());
    order_.pop_front();
  }
  return tasks_[order_.emplace_back(sha256(id))] = std::make_shared<Task>();
}

Status TaskTable::begin(const std::string& id, const JudgedRequest& request) {
  const std::lock_guard lock(mutex_);
  if (id.empty()) return refuse("the server's task has no `taskId`");
  if (tasks_.contains(sha256(id))) return refuse("the server gave this task the id of another");
  add_locked(id)->request = request;
  return {};
}

std::shared_ptr<Task> TaskTable::find(const std::string& id) {
  const std::lock_guard lock(mutex_);
  if (const auto known = tasks_.find(sha256(id)); known != tasks_.end()) return known->second;
  std::shared_ptr<Task> task = add_locked(id);
  task->is_admitted = false;
  task->request.call = {std::string(foreign_task_call), Json::object({{"taskId", id}})};
  return task;
}

std::shared_ptr<Task> TaskTable::known(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = tasks_.find(sha256(id));
  return found == tasks_.end() ? nullptr : found->second;
}

const Json* task_begun_by(const Json& response) {
  const Json& result = response["result"];
  if (result["resultType"].text() == "task") return &result;
  return result["task"]["taskId"].is_string() ? result.find("task") : nullptr;
}

bool has_payload(const Json& state) {
  return std::ranges::any_of(state.members(),
                             [](const Json::Member& member) { return is_payload_key(member.first); });
}

Status Checkpoint::begin_task(const JudgedRequest& request, Json& response) {
  const std::string id = (*task_begun_by(response))["taskId"].text();
  TRY(tasks_->begin(id, request));
  Json& result = *response.find("result");
  // A client that knows no tasks would read these as the result.
  std::erase_if(result.members(), [](const Json::Member& member) {
    const std::string key = fold_key(member.first);
    return key == fold_key("content") || key == fold_key("contents") || key == fold_key("structuredContent");
  });
  screen_task(id, result);
  if (Json* nested = result.find("task")) screen_task(id, *nested);
  return {};
}

std::shared_ptr<const Task> Checkpoint::known_task(const std::string& id) const {
  return tasks_->known(id);
}

Status Checkpoint::admit_foreign(Task& task) const {
  if (task.is_admitted) return {};
  const policy::Decision decision = TRY(uplink_.ask(protocol::Admit{{{place_}, task.request.call}, true}));
  if (decision.effect != policy::Effect::allow)
    return refuse("no call of this run began the task. {}", decision.reason);
  task.is_admitted = true;
  return {};
}

Status Checkpoint::take_outcome(Task& task, Json& response) {
  TRY(admit_foreign(task));
  TRY(check_spelling(response));
  if (asks_for_input(response) && response.find("result") != nullptr)
    return refuse("a task's result may not ask for input");
  // A client may poll a finished task again. The memory's labels are applied each time.
  std::string digest = sha256(Json::array({response["result"], response["error"]}).canonical());
  TRY(take_result(task.request, response, digest == task.outcome));
  task.outcome = std::move(digest);
  return {};
}

Status Checkpoint::take_state(Task& task, const std::string& id, Json& state) {
  for (const char* key : {"taskId", "result", "error", "inputRequests"}) TRY(check_key(state, key));
  if (state.find("taskId") != nullptr && state["taskId"].text() != id)
    return refuse("the server answered with another task");
  if (const Json& asked = state["inputRequests"]; !asked.is_null()) {
    TRY(admit_foreign(task));
    if (!asked.is_object()) return refuse("the server's `inputRequests` is not an object");
    TRY(parse_json(asked.dump(), {.refuse_case_twins = true}));
    for (const auto& [key, input] : asked.members()) {
      // Each poll repeats the requests that are still open.
      const std::string digest = sha256(input.canonical());
      if (const auto known = task.inputs.find(key); known != task.inputs.end() && known->second == digest)
        continue;
      if (task.inputs.size() >= TaskTable::max_inputs) return refuse("the task asks for too many inputs");
      TRY(check_key(input, "params"));
      if (const Status admitted = admit_from_server(input["method"].text(), input["params"]); !admitted)
        return Failure(admitted.error().within("the server asked for something that is not allowed"));
      const std::lock_guard lock(task.inputs_mutex);
      task.inputs[key] = digest;
    }
  }
  for (const char* key : {"result", "error"}) {
    if (state[key].is_null()) continue;
    Json response = Json::object({{key, state[key]}});
    TRY(take_outcome(task, response));
    state.set(key, response[key]);
  }
  return {};
}

bool Checkpoint::screen_task(const std::string& id, Json& state) {
  if (!state.is_object()) return false;
  const std::shared_ptr<Task> task = has_payload(state) ? tasks_->find(id) : tasks_->known(id);
  if (!task) return false;
  const std::lock_guard one_state_at_a_time(task->mutex);
  const bool was_denied = !task->denial.empty();
  if (!was_denied && has_payload(state)) {
    if (const Status taken = take_state(*task, id, state); !taken) task->denial = taken.error().message;
  }
  if (task->denial.empty()) return false;
  mark_as_failed(state, task->denial);
  return !was_denied && task->request.call.tool != foreign_task_call;
}

void Checkpoint::release_task_result(const std::string& id, Json& response) {
  const std::shared_ptr<Task> task = tasks_->find(id);
  const std::lock_guard one_state_at_a_time(task->mutex);
  const Status taken = task->denial.empty() ? take_outcome(*task, response) : refuse("{}", task->denial);
  if (!taken) response = make_denial(response["id"], "tasks/result", taken.error().message);
}

void Checkpoint::screen_task_update(Json& params) {
  Json* answers = params.find("inputResponses");
  if (answers == nullptr) return;
  Json asked_for = Json::object();
  if (const std::shared_ptr<Task> task = tasks_->known(params["taskId"].text())) {
    const std::lock_guard lock(task->inputs_mutex);
    for (const auto& [key, answer] : answers->members()) {
      if (task->inputs.contains(key)) asked_for.members().emplace_back(key, answer);
    }
  }
  if (!asked_for.members().empty()) ++client_answers_;
  *answers = std::move(asked_for);
}

}  // namespace cofferdam::gateway
