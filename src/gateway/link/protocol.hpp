// What the supervisor and the gateway's worker say to each other. The worker speaks MCP and HTTP; the
// supervisor keeps the policy, the pins, the memory labels, the secrets and the servers, and answers for
// them.
//
// - Orders go to the worker on its own channel.
// - Notes come from it on a second one, and get no answer. Those of every call go through a `NoteQueue`.
// - Requests come from it on lines, which it opens as it needs them, so that one which waits for a person
//   holds up no other. Every note that was sent before a request is dealt with before it.
//
// A server is named by its place in `Serve::servers`, and a call has the server's own name for its tool.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/json/record.hpp"
#include "base/os/environment.hpp"
#include "gateway/guards/hook.hpp"
#include "gateway/guards/memory_guard.hpp"
#include "gateway/guards/services.hpp"
#include "gateway/mcp/message.hpp"
#include "policy/rules/records.hpp"

namespace cofferdam::gateway::protocol {

inline constexpr std::size_t max_lines = 512;

/// A Streamable HTTP server that the worker dials itself.
struct Remote {
  std::string url;
  std::string bearer_token;
  Variables variables;  ///< Those for proxies and certificates.

  void fields(Shape& shape) {
    shape.field("url", url);
    shape.field("bearer_token", bearer_token);
    shape.field("variables", variables);
  }
};

enum class Front : std::uint8_t {
  stdio,    ///< One server, on two descriptors.
  http,     ///< One server at /mcp, on a listener.
  sandbox,  ///< Each server at /mcp/NAME, on a listener. Their tools are listed first if the policy needs
            ///< them.
};
constexpr auto enum_names(Front /*unused*/) {
  return std::to_array<std::string_view>({"stdio", "http", "sandbox"});
}

// Orders.

/// Comes first, with the channel for notes, the count of changes, and the descriptors of the front.
struct Serve {
  static constexpr std::string_view verb = "serve";
  using Reply = Done;
  Front front = Front::stdio;
  std::vector<ServerProfile> servers;
  std::optional<Remote> remote;  ///< In place of a server that is started.
  std::string token;             ///< That clients must send; empty for none.
  bool takes_hooks = false;      ///< At /hook.

  void fields(Shape& shape) {
    shape.field("front", front);
    shape.field("servers", servers);
    shape.field("remote", remote);
    shape.field("token", token);
    shape.field("takes_hooks", takes_hooks);
  }
};

/// Tell the clients to list the tools again.
struct Announce : Done {
  static constexpr std::string_view verb = "announce";
  using Reply = Done;
};

/// `Ended` follows.
struct Stop : Done {
  static constexpr std::string_view verb = "stop";
  using Reply = Done;
};

// Notes.

/// With one end of it.
struct NewLine : Done {
  static constexpr std::string_view verb = "line";
};

/// The worker has allowed a call by the policies of its `Standing`, and sent it on.
struct Allowed {
  static constexpr std::string_view verb = "allowed";
  std::size_t server = 0;
  policy::Call call;
  std::string rule;

  void fields(Shape& shape) {
    shape.field("server", server);
    shape.field("call", call);
    shape.field("rule", rule);
  }
};

/// An untrusted result, in a run that is tainted and has no planner.
struct Returned {
  static constexpr std::string_view verb = "returned";
  std::size_t server = 0;
  std::string tool;
  std::size_t bytes = 0;

  void fields(Shape& shape) {
    shape.field("server", server);
    shape.field("tool", tool);
    shape.field("bytes", bytes);
  }
};

/// A message was malformed or had no business here.
struct Dropped {
  static constexpr std::string_view verb = "dropped";
  std::size_t server = 0;
  Side sender = Side::client;
  std::string reason;

  void fields(Shape& shape) {
    shape.field("server", server);
    shape.field("sender", sender);
    shape.field("reason", reason);
  }
};

struct Withheld {
  static constexpr std::string_view verb = "withheld";
  std::size_t server = 0;
  std::size_t facts = 0;

  void fields(Shape& shape) {
    shape.field("server", server);
    shape.field("facts", facts);
  }
};

struct Ready : Done {
  static constexpr std::string_view verb = "ready";
};

/// The last note.
struct Ended {
  static constexpr std::string_view verb = "ended";
  std::optional<std::string> error;
  bool bad_input = false;

  void fields(Shape& shape) {
    shape.field("error", error);
    shape.field("bad_input", bad_input);
  }
};

/// There is something in the `NoteQueue`.
struct Queued : Done {
  static constexpr std::string_view verb = "queued";
};

using Note = std::variant<NewLine, Queued, Dropped, Withheld, Ready, Ended>;
using QueuedNote = std::variant<Allowed, Returned>;

// Requests.

/// How the run stands. It holds until the count of changes moves.
struct Standing {
  std::int64_t version = 0;
  bool tainted = false;
  bool needs_tools = false;
  bool has_planner = false;
  bool watches_secrets = false;
  /// For each server, the tools that the catalog may object to.
  std::vector<std::set<std::string>> doubtful;
  /// See `Authority::Snapshot`. Left out if the worker has those of this version.
  std::optional<std::vector<Json>> policies;

  void fields(Shape& shape) {
    shape.field("version", version);
    shape.field("tainted", tainted);
    shape.field("needs_tools", needs_tools);
    shape.field("has_planner", has_planner);
    shape.field("watches_secrets", watches_secrets);
    shape.field("doubtful", doubtful);
    shape.field("policies", policies);
  }
};

struct GetStanding {
  static constexpr std::string_view verb = "standing";
  using Reply = Standing;
  std::int64_t known_version = 0;

  void fields(Shape& shape) { shape.field("known_version", known_version); }
};

struct AboutServer {
  std::size_t server = 0;

  void fields(Shape& shape) { shape.field("server", server); }
};

struct AboutCall : AboutServer {
  policy::Call call;

  void fields(Shape& shape) {
    AboutServer::fields(shape);
    shape.field("call", call);
  }
};

/// A server, and a tool's name, a message or some other text, as the request says.
struct AboutText : AboutServer {
  std::string text;

  void fields(Shape& shape) {
    AboutServer::fields(shape);
    shape.field("text", text);
  }
};

/// Decides, counts and records a call. If it is allowed, what it writes to a memory is labelled, and it has
/// tainted the run unless its tool is trusted.
struct Admit : AboutCall {
  static constexpr std::string_view verb = "admit";
  using Reply = policy::Decision;
  bool may_wait = false;  ///< If not, the effect may be `ask`, and then nothing has happened.
  Json message;           ///< Whole, for a write to a memory.

  void fields(Shape& shape) {
    AboutCall::fields(shape);
    shape.field("may_wait", may_wait);
    shape.field("message", message);
  }
};

struct Refuse : AboutCall {
  static constexpr std::string_view verb = "refuse";
  using Reply = Done;
  std::string reason;

  void fields(Shape& shape) {
    AboutCall::fields(shape);
    shape.field("reason", reason);
  }
};

/// For a result that the provenance or the planner must have before the agent does.
struct Finish : AboutCall {
  static constexpr std::string_view verb = "finish";
  using Reply = Done;
  Json content;
  bool trusted = false;
  Json also_sent;

  void fields(Shape& shape) {
    AboutCall::fields(shape);
    shape.field("content", content);
    shape.field("trusted", trusted);
    shape.field("also_sent", also_sent);
  }
};

struct Taint {
  static constexpr std::string_view verb = "taint";
  using Reply = Done;
  std::string source;

  void fields(Shape& shape) { shape.field("source", source); }
};

/// Why the tool `text` cannot be called, if there is a cause.
struct GetObjection : AboutText {
  static constexpr std::string_view verb = "objection";
  using Reply = std::optional<std::string>;
};

/// Why the message `text` may not go to the server, if it holds a secret.
struct Screen : AboutText {
  static constexpr std::string_view verb = "screen";
  using Reply = std::optional<std::string>;
};

/// The client is about to get the message `text`.
struct Show : AboutText {
  static constexpr std::string_view verb = "show";
  using Reply = Done;
  std::string subject;

  void fields(Shape& shape) {
    AboutText::fields(shape);
    shape.field("subject", subject);
  }
};

struct HasPins : AboutServer {
  static constexpr std::string_view verb = "has_pins";
  using Reply = bool;
};

/// One page of a listing. The reply has the tools that the agent may see.
struct Learn : AboutServer {
  static constexpr std::string_view verb = "learn";
  using Reply = std::vector<Json>;
  std::vector<Json> tools;

  void fields(Shape& shape) {
    AboutServer::fields(shape);
    shape.field("tools", tools);
  }
};

/// A server's tools are known, so the planner can write its first policy.
struct Prepare : Done {
  static constexpr std::string_view verb = "prepare";
  using Reply = Done;
};

struct GetLabels : AboutServer {
  static constexpr std::string_view verb = "labels";
  using Reply = FactLabels;
};

/// A write to a memory has answered that only the facts with these keys were new.
struct Unlabel : AboutCall {
  static constexpr std::string_view verb = "unlabel";
  using Reply = Done;
  std::set<std::string> added;

  void fields(Shape& shape) {
    AboutCall::fields(shape);
    shape.field("added", added);
  }
};

/// With the server's standard input and output. The reply names this start of it.
struct StartServer : AboutServer {
  static constexpr std::string_view verb = "start";
  using Reply = std::uint64_t;
};

struct AboutStart {
  std::uint64_t start = 0;

  void fields(Shape& shape) { shape.field("start", start); }
};

struct DescribeEnd : AboutStart {
  static constexpr std::string_view verb = "describe_end";
  using Reply = std::string;
};

struct EndServer : AboutStart {
  static constexpr std::string_view verb = "end";
  using Reply = Done;
};

struct AnswerHook {
  static constexpr std::string_view verb = "hook";
  using Reply = Json;
  HookEvent event;

  void fields(Shape& shape) { shape.field("event", event); }
};

/// The client has gone, so every question that waits ends with a no.
struct Closing : Done {
  static constexpr std::string_view verb = "closing";
  using Reply = Done;
};

using Request =
    std::variant<GetStanding, Admit, Refuse, Finish, Taint, GetObjection, Screen, Show, HasPins, Learn,
                 Prepare, GetLabels, Unlabel, StartServer, DescribeEnd, EndServer, AnswerHook, Closing>;

}  // namespace cofferdam::gateway::protocol
