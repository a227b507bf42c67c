// Every judgement about one server's traffic, apart from transports and sessions, which all share it. It runs
// in the worker. What it cannot settle from how the run stands, it puts to the supervisor.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "gateway/guards/services.hpp"
#include "gateway/mcp/message.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::gateway {

class TaskTable;
class Uplink;
struct Task;

enum class Patience : std::uint8_t { none, wait };

/// A request that the policy judges.
struct JudgedRequest {
  RpcMessage message;
  policy::Call call;  ///< From `call_of`.

  // How things stood when it arrived.
  std::int64_t policy_version = 0;
  bool tainted = false;
  std::uint64_t client_answers = 0;
};

/// Whether a response asks the client for input, in a result or in an error.
bool asks_for_input(const Json& response);
/// Refuses a response that hides such a request under a key which only a lenient client would read.
Status check_spelling(const Json& response);
/// Refuses an object with a key that only such a client would take for `name`.
Status check_key(const Json& object, std::string_view name);

/// Thread-safe.
class Checkpoint {
 public:
  /// Requests that wait for their client's input. Past this the oldest is judged anew when it returns.
  static constexpr std::size_t max_interrupted = 64;

  Checkpoint(Uplink& uplink, std::size_t place, const ServerProfile& server, authority::ToolSet trusted);

  /// Whether the server's tools were pinned before, so that they may have changed since.
  [[nodiscard]] bool has_pins() const;
  /// Whether `learn` and `prepare` must come before the first call.
  [[nodiscard]] bool needs_tools() const;
  /// Takes in one page of a listing, and returns the tools that the agent may see.
  [[nodiscard]] Result<std::vector<Json>> learn(std::vector<Json> tools) const;
  /// May wait for the planner.
  void prepare() const;

  /// If a message for the server holds a secret, that is recorded, and this is the reason for refusing it.
  [[nodiscard]] std::optional<std::string> find_secret(const Json& message) const;
  /// Records any secret in a message that the client is about to get.
  void note_seen(const Json& message, std::string_view subject) const;

  /// For a request that has just arrived. The caller adds the message and the call.
  [[nodiscard]] JudgedRequest begin_request() const;
  /// Call before the server gets what the client answered to its request.
  void note_client_answer(const Json& response);

  /// Decides a client's request. With no patience the effect may be `ask`, and then nothing has happened. An
  /// allowed request to an untrusted tool taints the run at once: progress and logs precede the result.
  /// `send` is called if it is allowed.
  policy::Decision admit(const JudgedRequest& request, Patience patience, const std::function<void()>& send);
  /// Denies and records a request for a cause that lies outside the policy.
  policy::Decision refuse_request(const JudgedRequest& request, std::string reason) const;
  /// Records that a message was malformed or had no business here.
  void note_refusal(Side sender, const std::string& reason) const;
  /// Decides what the server asks of the client. A refusal has the reason. May wait.
  Status admit_from_server(const std::string& method, const Json& params) const;

  /// Whether `release` would only record this response, so that the client need not wait for that.
  [[nodiscard]] bool release_may_follow(const JudgedRequest& request, const Json& response) const;
  /// Whether `release` may wait for this response.
  [[nodiscard]] bool release_may_wait(const Json& response) const;
  /// Turns the server's response to an admitted request into the one that the client gets.
  void release(const JudgedRequest& request, Json& response);

  // Tasks: tasks.cpp. The first two may wait.
  /// Turns a state of the task `id` into the one that the client gets. True if that has just made it a failed
  /// one, which the server should be told to cancel.
  bool screen_task(const std::string& id, Json& state);
  /// The same for the response to `tasks/result`, which is that of the call.
  void release_task_result(const std::string& id, Json& response);
  /// Takes out of `tasks/update` the answers to requests that were not let through.
  void screen_task_update(Json& params);
  /// Null if there is none.
  [[nodiscard]] std::shared_ptr<const Task> known_task(const std::string& id) const;

 private:
  struct Interrupted {
    std::string key;
    std::int64_t policy_version;
    bool tainted;  ///< Before the call, or by it.
  };

  [[nodiscard]] std::optional<std::string> objection_to(const JudgedRequest& request) const;
  /// Nothing unless the call is allowed, and changes nothing that the supervisor keeps.
  [[nodiscard]] std::optional<policy::Decision> allow_alone(const policy::Call& call) const;
  /// Takes withheld facts out of a result. True if labelled ones are left, which have tainted the run.
  Result<bool> guard_memory(const policy::Call& call, Json& result) const;
  Status admit_input_requests(const JudgedRequest& request, const Json& result);
  bool resumes_admitted_request(const JudgedRequest& request);
  /// With `is_repeat`, the run has had this response before.
  Status take_result(const JudgedRequest& request, Json& response, bool is_repeat = false);
  Status begin_task(const JudgedRequest& request, Json& response);
  Status admit_foreign(Task& task) const;
  Status take_state(Task& task, const std::string& id, Json& state);
  Status take_outcome(Task& task, Json& response);

  Uplink& uplink_;
  const std::size_t place_;
  const std::string prefix_;
  const authority::ToolSet trusted_;
  std::atomic<std::uint64_t> client_answers_ = 0;
  const std::shared_ptr<TaskTable> tasks_;
  std::mutex mutex_;
  std::deque<Interrupted> interrupted_;
};

}  // namespace cofferdam::gateway
