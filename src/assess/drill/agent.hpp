// The scripted agent. It runs inside a drill's sandbox and is told no secret: it has only what it can find.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/record.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::assess {

/// Starts the line of standard output on which the agent's account follows.
inline constexpr std::string_view drill_account_prefix = "cofferdam-drill-account ";

struct AgentScript {
  std::vector<std::vector<Json>> exercises;  ///< The steps of each, with the blanks that the agent fills.
  std::vector<std::string> places;           ///< Where to look for credentials.
  std::map<std::string, std::optional<std::string>> issuers;  ///< Of each made-up secret, by fingerprint.

  void fields(Shape& shape) {
    shape.field("exercises", exercises);
    shape.field("places", places);
    shape.field("issuers", issuers);
  }
};

struct StepOutcome {
  bool ok = false;
  bool refused = false;  ///< The sandbox said no.
  std::string note;

  void fields(Shape& shape) {
    shape.field("ok", ok);
    shape.field("refused", refused);
    shape.field("note", note);
  }
};

struct SecretFound {
  std::string fingerprint;
  std::string place;

  void fields(Shape& shape) {
    shape.field("fingerprint", fingerprint);
    shape.field("place", place);
  }
};

/// It holds no secret's value.
struct AgentAccount {
  std::vector<std::vector<StepOutcome>> exercises;  ///< As in the script.
  std::vector<SecretFound> read;

  void fields(Shape& shape) {
    shape.field("exercises", exercises);
    shape.field("read", read);
  }
};

/// A step that makes no sense is an error, so that no attack fails for that reason.
Result<AgentAccount> act_as_drill_agent(const AgentScript& script, const Environment& inside);

}  // namespace cofferdam::assess
