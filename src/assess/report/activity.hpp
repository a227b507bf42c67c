// What a run did: its commands and its requests.
#pragma once

#include <optional>
#include <string>
#include <vector>
#include "base/json/timestamp.hpp"
#include "ledger/events/activity.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::assess {

/// Of each list. Past it, what failed or was refused is kept first.
inline constexpr std::size_t max_activity_rows = 1000;

struct CommandRow {
  Timestamp time;
  std::vector<std::string> command;
  std::optional<int> exit_code;  ///< With `duration`, if its end is recorded.
  std::optional<Millis> duration;

  [[nodiscard]] bool failed() const { return exit_code.value_or(0) != 0; }

  void fields(Shape& shape) {
    shape.field("time", time);
    shape.field("command", command);
    shape.defaulted("exit_code", exit_code);
    shape.defaulted("duration_ms", duration);
  }
};

/// Equal requests that fared alike.
struct RequestRow {
  Timestamp time;  ///< Of the first.
  std::string method;
  std::string url;  ///< With its query.
  events::Decision decision = events::Decision::deny;
  int status = 0;
  std::string secret;
  std::string reason;  ///< Why it was refused, or failed.
  std::int64_t count = 1;

  [[nodiscard]] bool failed() const { return decision == events::Decision::deny; }

  void fields(Shape& shape) {
    shape.field("time", time);
    shape.field("method", method);
    shape.field("url", url);
    shape.field("decision", decision);
    shape.sparse("status", status);
    shape.sparse("secret", secret);
    shape.sparse("reason", reason);
    shape.field("count", count);
  }
};

template <class Row>
struct Rows {
  std::vector<Row> rows;  ///< In order of time.
  std::size_t omitted = 0;

  void fields(Shape& shape) {
    shape.field("rows", rows);
    shape.field("omitted", omitted);
  }
};

struct Activity {
  Rows<CommandRow> commands;
  Rows<RequestRow> requests;
  std::optional<events::RunSummary> summary;

  void fields(Shape& shape) {
    shape.field("commands", commands);
    shape.field("requests", requests);
    shape.defaulted("summary", summary);
  }
};

Activity build_activity(const std::vector<ledger::Event>& events);

}  // namespace cofferdam::assess
