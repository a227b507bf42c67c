// One client's session with one server. It routes messages both ways, and lets a Checkpoint judge them.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "base/error.hpp"
#include "base/os/interrupt.hpp"
#include "gateway/mcp/message.hpp"
#include "gateway/relay/checkpoint.hpp"
#include "gateway/relay/pending.hpp"
#include "gateway/upstream/upstream.hpp"
#include "gateway/upstream/workers.hpp"

namespace cofferdam::gateway {

/// Thread-safe. A call that needs nobody's answer is judged and sent on the caller's thread. Destroying a
/// relay waits for its questions, so close the authority first.
class Relay {
 public:
  /// `unprompted` gets what the server says that belongs to no request.
  static Result<std::unique_ptr<Relay>> open(Checkpoint& checkpoint, const Connector& connect,
                                             Sink unprompted);
  ~Relay();

  /// For a request, `reply` gets its progress and then one response, or JSON null if it is cancelled.
  /// Returns the request if it was taken on.
  Pending from_client(RpcMessage message, const Sink& reply);
  void cancel(const Pending& pending);
  /// Tells the client to list the tools again, if it has listed them.
  void announce_tools_changed();

  /// With no client: shakes hands as one would, and has the catalog learn every tool.
  Status survey_alone();

  /// Waits until no message is held up here, by a question or the planner. False if the time ran out.
  bool wait_until_idle(Millis timeout) { return workers_.wait_for(timeout); }
  /// Tells the server that the client has no more to say.
  void finish_sending();
  [[nodiscard]] bool awaits_responses() const;
  /// Answers every request with an error, now and later.
  void close(const std::string& why);
  /// Triggered once the server has gone or `close` was called.
  [[nodiscard]] Interrupt& closed() { return closed_; }
  [[nodiscard]] std::string close_reason() const;
  /// Whether a request was left without the server's response when it closed.
  [[nodiscard]] bool lost_requests() const { return lost_requests_; }

 private:
  Relay(Checkpoint& checkpoint, Sink unprompted);

  // From the client: relay.cpp.
  Pending take_request(RpcMessage message, const Sink& reply);
  void take_notification(const RpcMessage& message);
  void take_client_response(const RpcMessage& message);
  void judge(const Pending& pending, Patience patience);
  void forward(const Pending& pending);
  void answer(const Pending& pending, Json response);
  Status send_to_server(const RpcMessage& message);

  // From the server: server.cpp.
  void from_server(std::optional<std::string_view> text);
  void take_unreadable(const Json& rejection, bool might_be_response);
  void take_response(RpcMessage message);
  void take_server_request(const RpcMessage& message);
  void take_server_notification(RpcMessage message);
  void release_task_response(PendingRequest& pending, Json response);
  void pass_notification(RpcMessage message);
  void filter_listing(Json& response);
  void release(PendingRequest& pending, Json response);
  /// Both do nothing for a request that is settled.
  void deliver(PendingRequest& pending, Json response);
  void lend_to_client(PendingRequest& pending, Json& response);

  // The gateway's own requests: survey.cpp.
  [[nodiscard]] bool needs_survey(const PendingRequest& pending) const;
  void survey_then_continue(const Pending& pending);
  Status survey(const Json& meta);
  void cancel_task(const std::string& id);
  Result<Json> ask_server(std::string_view method, Json params);

  Checkpoint& checkpoint_;
  const Sink unprompted_;
  PendingTable pending_;
  Interrupt closed_;

  std::atomic<bool> shook_hands_ = false;
  std::atomic<bool> client_listed_ = false;
  std::atomic<bool> lost_requests_ = false;
  std::atomic<bool> surveyed_ = false;
  std::atomic<bool> tools_in_doubt_;  ///< They may differ from what the catalog last saw.

  mutable std::mutex mutex_;
  std::set<std::string> server_requests_;  ///< The keys of those that the client may answer.
  std::string close_reason_;

  Workers workers_;
  std::mutex upstream_mutex_;
  std::shared_ptr<Upstream> upstream_;
};

}  // namespace cofferdam::gateway
