// What a person, or the approver that stands in for one, is asked.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json/record.hpp"

namespace cofferdam::authority {

enum class Verdict : std::uint8_t { unknown, narrowing, expansion, initial };
constexpr auto enum_names(Verdict /*unused*/) {
  return std::to_array<std::string_view>({"unknown", "narrowing", "expansion", "initial"});
}

/// How one version of the rules, the routes or a tool differs from the last.
struct Change {
  Verdict verdict = Verdict::unknown;
  std::vector<std::string> added;  ///< In words.
  std::vector<std::string> removed;
  Json witness;         ///< A call that is newly allowed, or null.
  std::string example;  ///< The witness in words.
  std::string doubt;    ///< Why the verdict is unknown.

  [[nodiscard]] bool is_narrowing() const { return verdict == Verdict::narrowing; }
};

enum class Topic : std::uint8_t { none, call, policy, routes, tool, request };
constexpr auto enum_names(Topic /*unused*/) {
  return std::to_array<std::string_view>({"", "call", "policy", "routes", "tool", "request"});
}

/// How long a yes to a request holds.
enum class Scope : std::uint8_t { once, run, always };
constexpr auto enum_names(Scope /*unused*/) {
  return std::to_array<std::string_view>({"once", "run", "always"});
}

/// Its `type` says which members it has; docs/reference/approvals.md lists them.
struct Question {
  Topic type = Topic::none;
  std::string tool;
  Json arguments;
  std::string rule;
  std::string reason;
  Change change;
  std::string proposed_by;
  std::int64_t replaces = 0;  ///< The version.
  std::string server;
  std::string method;
  std::string url;
  std::vector<Scope> scopes;  ///< Those that a yes to this request may have.

  std::string id;       ///< Once it is asked.
  std::string expires;  ///< While it waits for a person.
  std::string run;      ///< Where those of several runs are listed.

  void fields(Shape& shape);
};

/// "a call of send_email". Safe on a terminal.
std::string headline(const Question& question);
/// The headline and the details, in lines that are safe on a terminal. Nothing is cut: what is approved is
/// what was shown.
std::vector<std::string> describe_question(const Question& question);

}  // namespace cofferdam::authority
