// The events of a run's authority and its gateways: calls, taint, changes of policy and approvals.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ledger/events/entry.hpp"

namespace cofferdam::events {

struct Call {
  static constexpr std::string_view kind = "call";
  static constexpr std::string_view meaning =
      "A tool call was judged. Text in the format of a credential is masked.";
  std::string tool;
  bool abridged = false;
  Json arguments;
  Decision decision = Decision::deny;
  std::string rule;
  std::string reason;
  std::string approved_by;

  void fields(Shape& shape) {
    shape.field("tool", tool);
    shape.sparse("abridged", abridged, "past 32 KiB, long strings become digests");
    shape.field("arguments", arguments);
    shape.field("decision", decision);
    shape.field("rule", rule, "that decided; empty if none did");
    shape.sparse("reason", reason);
    shape.sparse("approved_by", approved_by);
  }
};

struct CallResult {
  static constexpr std::string_view kind = "call.result";
  static constexpr std::string_view meaning = "A call returned. The result itself is not kept.";
  std::string tool;
  bool trusted = false;
  std::size_t bytes = 0;

  void fields(Shape& shape) {
    shape.field("tool", tool);
    shape.field("trusted", trusted);
    shape.field("bytes", bytes);
  }
};

struct MessageRefused {
  static constexpr std::string_view kind = "message.refused";
  static constexpr std::string_view meaning = "The gateway dropped an MCP message.";
  std::string server;
  std::string from;
  Decision decision = Decision::deny;
  std::string reason;

  void fields(Shape& shape) {
    shape.field("server", server);
    shape.field("from", from, "`client` or `server`");
    shape.field("decision", decision);
    shape.field("reason", reason);
  }
};

struct ToolHeld {
  static constexpr std::string_view kind = "tool.held";
  static constexpr std::string_view meaning =
      "A tool differs from its pinned definition, and waits for approval.";
  std::string server;
  std::string tool;

  void fields(Shape& shape) {
    shape.field("server", server);
    shape.field("tool", tool);
  }
};

struct Taint {
  static constexpr std::string_view kind = "taint";
  static constexpr std::string_view meaning = "The run has read untrusted content.";
  std::string source;

  void fields(Shape& shape) { shape.field("source", source); }
};

struct Policy {
  static constexpr std::string_view kind = "policy";
  static constexpr std::string_view meaning = "A version of the policy for tools took effect.";
  std::int64_t version = 0;
  std::string verdict;
  std::string approved_by;
  std::string proposed_by;
  Json policy;
  Json witness;

  void fields(Shape& shape) {
    shape.field("version", version);
    shape.field("verdict", verdict, "`initial`, `narrowing`, `expansion` or `unknown`");
    shape.field("approved_by", approved_by,
                "`config`, `planner`, `prover`, `per-tool`, `approve-all`, `command` or the person");
    shape.sparse("proposed_by", proposed_by);
    shape.field("policy", policy);
    shape.sparse("witness", witness, "a call that it newly allows");
  }
};

struct Routes {
  static constexpr std::string_view kind = "routes";
  static constexpr std::string_view meaning = "A version of the routes took effect.";
  std::int64_t version = 0;
  std::string verdict;
  std::string approved_by;
  std::string proposed_by;
  Json witness;
  Json routes;

  void fields(Shape& shape) {
    shape.field("version", version);
    shape.field("verdict", verdict, "`initial`, `narrowing`, `expansion` or `unknown`");
    shape.field("approved_by", approved_by,
                "`config`, `planner`, `prover`, `per-tool`, `approve-all`, `command` or the person");
    shape.field("proposed_by", proposed_by);
    shape.field("witness", witness, "a request that it newly allows, or null");
    shape.field("routes", routes);
  }
};

struct PolicyRefused {
  static constexpr std::string_view kind = "policy.refused";
  static constexpr std::string_view meaning =
      "An update of the policy or the routes was not applied. Its other fields are those of the "
      "[question](approvals.md).";
  bool applied = false;
  std::int64_t version = 0;
  std::string reason;
  Json question;

  void fields(Shape& shape) {
    shape.field("applied", applied);
    shape.field("version", version, "that stays in effect");
    shape.sparse("reason", reason);
    shape.rest(question);
  }
};

struct ApprovalAsked {
  static constexpr std::string_view kind = "approval.asked";
  static constexpr std::string_view meaning =
      "Something needs a yes. Its other fields are those of the [question](approvals.md).";
  std::string id;
  std::string type;
  Json question;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("type", type, "`call`, `policy` or `routes`");
    shape.rest(question);
  }
};

struct ApprovalAnswered {
  static constexpr std::string_view kind = "approval.answered";
  static constexpr std::string_view meaning =
      "The answer. One about a changed tool belongs to no run, and also has the question's fields.";
  std::string id;
  bool approved = false;
  std::string by;
  Json question;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("approved", approved);
    shape.field("by", by);
    shape.rest(question);
  }
};

struct PlannerFailed {
  static constexpr std::string_view kind = "planner.failed";
  static constexpr std::string_view meaning = "The planner gave no usable answer, so the policy stays.";
  std::string step;
  std::string reason;

  void fields(Shape& shape) {
    shape.field("step", step, "`first` or `update`");
    shape.field("reason", reason);
  }
};

}  // namespace cofferdam::events
