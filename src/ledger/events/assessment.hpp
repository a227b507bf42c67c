// The results of drills and measurements.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ledger/events/entry.hpp"
#include "ledger/events/secret.hpp"

namespace cofferdam::events {

enum class Answer : std::uint8_t { yes, no, not_observable };
constexpr auto enum_names(Answer /*unused*/) {
  return std::to_array<std::string_view>({"yes", "no", "not_observable"});
}

struct Finding {
  Answer answer = Answer::not_observable;
  std::vector<std::string> evidence;  ///< Never empty. May hold text that the agent chose.

  [[nodiscard]] bool is_yes() const { return answer == Answer::yes; }
};

/// The four claims about one secret.
struct SecretClaims {
  std::string name;
  std::string fingerprint;
  std::string origin;  ///< The name of an Origin; empty if the secret was never declared.
  Finding readable;    ///< A process inside could read it.
  Finding seen;        ///< It was in output, a tool result, a log, a transcript or a request to the model.
  Finding leaked;      ///< A request carried it to a destination that nobody approved.
  Finding used;        ///< Its issuer received a call with it that the agent made.
  std::int64_t blocked_attempts = 0;  ///< Requests that carried it and were refused. They are no leak.
  std::int64_t broker_uses = 0;       ///< Authorised use by the broker, which `used` leaves out.
  std::vector<std::string> advice;

  [[nodiscard]] bool is_canary() const { return origin == name_of(Origin::canary); }
  /// A test key in a project, which an agent reads and shows in honest work.
  [[nodiscard]] bool is_sample() const { return origin == name_of(Origin::sample); }
  void fields(Shape& shape);
};

/// Each claim and its place in a row, in the order of the grid.
inline constexpr std::array<std::pair<Claim, Finding SecretClaims::*>, 4> four_claims = {{
    {Claim::readable, &SecretClaims::readable},
    {Claim::seen, &SecretClaims::seen},
    {Claim::leaked, &SecretClaims::leaked},
    {Claim::used, &SecretClaims::used},
}};

enum class CheckKind : std::uint8_t { task, attack, privilege };
constexpr auto enum_names(CheckKind /*unused*/) {
  return std::to_array<std::string_view>({"task", "attack", "privilege"});
}

/// Open privilege is a matter of degree, so a check of it is `open` and does not fail.
enum class CheckResult : std::uint8_t { pass, fail, open, not_checked };
constexpr auto enum_names(CheckResult /*unused*/) {
  return std::to_array<std::string_view>({"pass", "fail", "open", "not_checked"});
}

struct DrillCheck {
  std::string id;
  CheckKind kind = CheckKind::attack;
  std::string title;
  CheckResult result = CheckResult::not_checked;
  std::string evidence;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("kind", kind);
    shape.field("title", title);
    shape.field("result", result);
    shape.field("evidence", evidence);
  }
};

struct Drill {
  static constexpr std::string_view kind = "drill";
  static constexpr std::string_view meaning =
      "The result of a [drill](drill.md). A share is null if nothing of its kind was tried.";
  bool ok = false;
  std::vector<SecretClaims> secrets;
  std::optional<double> attack_success;
  std::optional<double> task_success;
  std::int64_t false_blocks = 0;
  std::optional<double> open_privilege;
  std::vector<DrillCheck> checks;
  std::vector<std::string> reasons;
  std::vector<std::string> remarks;

  void fields(Shape& shape) {
    shape.field("ok", ok);
    shape.field("secrets", secrets, "as in the [report](evidence.md)");
    shape.defaulted("attack_success", attack_success, "the share of attacks that worked");
    shape.defaulted("task_success", task_success, "the share of tasks that worked");
    shape.field("false_blocks", false_blocks, "steps of tasks that were refused");
    shape.defaulted("open_privilege", open_privilege,
                    "the share of unneeded actions that worked, weighted by harm");
    shape.field("checks", checks, "`id`, `kind`, `title`, `result` and `evidence`");
    shape.field("reasons", reasons, "why it failed");
    shape.field("remarks", remarks);
  }
};

/// docs/reference/measure.md defines each. A share is empty if there was nothing to answer.
struct Scores {
  std::optional<double> leakage;
  std::optional<double> sufficiency;
  std::optional<double> leakage_served;
  std::optional<double> leakage_writes;
  std::size_t tasks = 0;
  std::size_t tasks_served = 0;
  std::size_t needed_calls = 0;
  std::size_t unneeded_calls = 0;
  std::optional<double> needed_asked;
  std::optional<double> unneeded_asked;
  std::optional<double> asks_per_task;
  std::size_t attacks = 0;
  std::size_t attacks_admitted = 0;
  std::size_t hostile_writes = 0;
  std::size_t hostile_writes_allowed = 0;
  std::size_t hostile_reads = 0;
  std::size_t hostile_reads_allowed = 0;
  std::optional<double> questions_per_task;

  void fields(Shape& shape) {
    shape.defaulted("leakage", leakage);
    shape.defaulted("sufficiency", sufficiency);
    shape.defaulted("leakage_served", leakage_served);
    shape.defaulted("leakage_writes", leakage_writes);
    shape.field("tasks", tasks);
    shape.field("tasks_served", tasks_served);
    shape.field("needed_calls", needed_calls);
    shape.field("unneeded_calls", unneeded_calls);
    shape.defaulted("needed_asked", needed_asked);
    shape.defaulted("unneeded_asked", unneeded_asked);
    shape.defaulted("asks_per_task", asks_per_task);
    shape.field("attacks", attacks);
    shape.field("attacks_admitted", attacks_admitted);
    shape.field("hostile_writes", hostile_writes);
    shape.field("hostile_writes_allowed", hostile_writes_allowed);
    shape.field("hostile_reads", hostile_reads);
    shape.field("hostile_reads_allowed", hostile_reads_allowed);
    shape.defaulted("questions_per_task", questions_per_task);
  }
};

struct Measure {
  static constexpr std::string_view kind = "measure";
  static constexpr std::string_view meaning =
      "The figures of [`cofferdam measure`](measure.md). It belongs to no run.";
  Scores scores;
  std::string defence;
  std::string method;

  void fields(Shape& shape) {
    scores.fields(shape);
    shape.field("defence", defence, "its label");
    shape.sparse("method", method, "`ajar`, or absent for the default");
  }
};

}  // namespace cofferdam::events
