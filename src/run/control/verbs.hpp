// What a user outside the sandbox can ask of a live run, over its control socket.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "authority/update.hpp"
#include "base/ipc/channel.hpp"
#include "base/json/record.hpp"
#include "policy/rules/records.hpp"

namespace cofferdam::run::verbs {

// For the run itself.

/// Null, where there is nothing to say.
using Nothing = std::optional<Done>;

struct RunStatus {
  std::string run;
  std::string parent;  ///< For a tool server's sandbox, the run that it serves.
  Json others;         ///< The rest of its `run.start`, with `started` and `pid`.

  void fields(Shape& shape) {
    shape.field("run", run);
    shape.defaulted("parent", parent);
    shape.rest(others);
  }
};

struct GetStatus : Done {
  static constexpr std::string_view verb = "status";
  using Reply = RunStatus;
};

struct Freeze : Done {
  static constexpr std::string_view verb = "freeze";
  using Reply = Nothing;
};

struct Thaw : Done {
  static constexpr std::string_view verb = "thaw";
  using Reply = Nothing;
};

struct Stop {
  static constexpr std::string_view verb = "stop";
  using Reply = Nothing;
  std::string reason = "stopped on request";

  void fields(Shape& shape) { shape.defaulted("reason", reason); }
};

// For its secrets. Each is answered with those that are brokered.

struct HeldSecret {
  std::string name;
  std::string fingerprint;
  bool revoked = false;

  void fields(Shape& shape) {
    shape.field("name", name);
    shape.field("fingerprint", fingerprint);
    shape.field("revoked", revoked);
  }
};

struct ListSecrets : Done {
  static constexpr std::string_view verb = "secret.list";
  using Reply = std::vector<HeldSecret>;
};

/// Read the revocations again.
struct CheckSecrets : Done {
  static constexpr std::string_view verb = "secret.check";
  using Reply = std::vector<HeldSecret>;
};

/// For this run alone.
struct RevokeSecret {
  static constexpr std::string_view verb = "secret.revoke";
  using Reply = std::vector<HeldSecret>;
  std::string name;

  void fields(Shape& shape) { shape.field("name", name); }
};

// For its authority.

struct ListQuestions : Done {
  static constexpr std::string_view verb = "approvals";
  using Reply = std::vector<authority::Question>;
};

struct Answered {
  std::string id;
  bool approved = false;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("approved", approved);
  }
};

struct Approve : Answered {
  static constexpr std::string_view verb = "approve";
  using Reply = Answered;
  std::string by = "user";
  authority::Scope scope = authority::Scope::once;

  void fields(Shape& shape) {
    Answered::fields(shape);
    shape.defaulted("by", by);
    shape.sparse("scope", scope);
  }
};

struct PolicyInForce {
  std::int64_t version = 0;
  Json policy;
  bool tainted = false;
  std::string approver;

  void fields(Shape& shape) {
    shape.field("version", version);
    shape.field("policy", policy);
    shape.field("tainted", tainted);
    shape.field("approver", approver);
  }
};

struct GetPolicy : Done {
  static constexpr std::string_view verb = "policy";
  using Reply = PolicyInForce;
};

/// May wait for the approver.
struct Offer {
  using Reply = authority::Update;
  Json document;
  bool add = false;  ///< To what is in force, rather than in its place.
  authority::Proposal proposal;

  void declare(Shape& shape, std::string_view key) {
    shape.field(key, document);
    shape.sparse("add", add);
    proposal.fields(shape);
  }
};

struct UpdatePolicy : Offer {
  static constexpr std::string_view verb = "policy.update";
  void fields(Shape& shape) { declare(shape, "policy"); }
};

struct UpdateRoutes : Offer {
  static constexpr std::string_view verb = "routes.update";
  void fields(Shape& shape) { declare(shape, "route"); }
};

struct AboutCall {
  policy::Call call{.arguments = Json::object()};

  void fields(Shape& shape) {
    shape.field("tool", call.tool);
    shape.defaulted("arguments", call.arguments);
  }
};

/// May wait for the approver.
struct Decide : AboutCall {
  static constexpr std::string_view verb = "decide";
  using Reply = policy::Decision;
  bool dry_run = false;

  void fields(Shape& shape) {
    AboutCall::fields(shape);
    shape.sparse("dry_run", dry_run);
  }
};

struct TaintState {
  bool tainted = false;

  void fields(Shape& shape) { shape.field("tainted", tainted); }
};

/// What an allowed call gave. May wait for the planner.
struct TakeResult : AboutCall {
  static constexpr std::string_view verb = "result";
  using Reply = TaintState;
  Json result;
  bool trusted = false;

  void fields(Shape& shape) {
    AboutCall::fields(shape);
    shape.defaulted("result", result);
    shape.sparse("trusted", trusted);
  }
};

struct Taint {
  static constexpr std::string_view verb = "taint";
  using Reply = TaintState;
  std::string source;

  void fields(Shape& shape) { shape.field("source", source); }
};

/// A run that has the same home has read untrusted content.
struct ShareTaint {
  static constexpr std::string_view verb = "taint.shared";
  using Reply = Nothing;
  std::string source;

  void fields(Shape& shape) { shape.field("source", source); }
};

// For its network.

/// Something that the run was refused, and does not have yet.
struct Refused {
  std::string what;
  std::int64_t count = 0;
  Json route;                      ///< The table that would allow it; null if none should.
  std::vector<std::string> grant;  ///< That, in words.
  std::string why_not;

  void fields(Shape& shape) {
    shape.field("what", what);
    shape.field("count", count);
    shape.sparse("route", route);
    shape.sparse("grant", grant);
    shape.sparse("why_not", why_not);
  }
};

/// The latest comes first.
struct ListRefusals : Done {
  static constexpr std::string_view verb = "refusals";
  using Reply = std::vector<Refused>;
};

/// What would allow `request`, which is like "GET https://docs.corp.test/guide/**". It changes nothing.
struct DraftRoute {
  static constexpr std::string_view verb = "routes.draft";
  using Reply = Refused;
  std::string request;

  void fields(Shape& shape) { shape.field("request", request); }
};

struct Allowed {
  std::vector<std::uint16_t> host_ports;  ///< One for each of the ports.
  std::string saved;                      ///< The config's path, if it was changed.

  void fields(Shape& shape) {
    shape.field("host_ports", host_ports);
    shape.sparse("saved", saved);
  }
};

/// The user's own yes.
struct Allow {
  static constexpr std::string_view verb = "allow";
  using Reply = Allowed;
  Json routes = Json::array();
  std::vector<std::uint16_t> ports;
  bool save = false;
  std::string by = "user";

  void fields(Shape& shape) {
    shape.defaulted("route", routes);
    shape.sparse("ports", ports);
    shape.sparse("save", save);
    shape.defaulted("by", by);
  }
};

// For another terminal.

/// The connection then carries the messages of run/control/exec_messages.hpp.
struct Exec : Done {
  static constexpr std::string_view verb = "exec";
  using Reply = Nothing;
};

// For its gateway.

/// A held tool was approved.
struct ToolsChanged : Done {
  static constexpr std::string_view verb = "tools.changed";
  using Reply = Json;
};

}  // namespace cofferdam::run::verbs

namespace cofferdam::run {

class ControlRequest {
 public:
  using Verb = std::variant<verbs::GetStatus, verbs::Freeze, verbs::Thaw, verbs::Stop, verbs::ListSecrets,
                            verbs::CheckSecrets, verbs::RevokeSecret, verbs::ListQuestions, verbs::Approve,
                            verbs::GetPolicy, verbs::UpdatePolicy, verbs::UpdateRoutes, verbs::Decide,
                            verbs::TakeResult, verbs::Taint, verbs::ShareTaint, verbs::ListRefusals,
                            verbs::DraftRoute, verbs::Allow, verbs::Exec, verbs::ToolsChanged>;

  explicit ControlRequest(Verb verb, const Channel* caller = nullptr)
      : verb_(std::move(verb)), caller_(caller) {}

  /// Null unless it is a `Kind`.
  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&verb_);
  }
  /// The connection that it came on, for a verb that opens a conversation.
  [[nodiscard]] const Channel& caller() const { return *caller_; }

  /// If this is a `Kind` that has no answer yet, `handle` gives it one: a `Kind::Reply`, or a Result of one.
  template <class Kind, class Handler>
  void on(Handler handle) {
    const Kind* kind = std::get_if<Kind>(&verb_);
    if (kind == nullptr || answer_) return;
    const Result<typename Kind::Reply> reply = handle(*kind);
    answer_.emplace(reply ? Result<Json>(encode(*reply)) : Failure(reply.error()));
  }

  /// An error if nobody has answered.
  [[nodiscard]] Result<Json> answer(std::string_view run) const;

 private:
  Verb verb_;
  const Channel* caller_;
  std::optional<Result<Json>> answer_;
};

}  // namespace cofferdam::run
