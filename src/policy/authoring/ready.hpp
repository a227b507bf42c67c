// The ready policy, which needs no model. docs/reference/provenance.md describes it.
#pragma once

#include <string>
#include <vector>

#include "base/json/json.hpp"

namespace cofferdam::policy {

/// What the user says of tools, as globs. `writes` wins.
struct ToolWords {
  std::vector<std::string> reads;
  std::vector<std::string> writes;
  std::vector<std::string> annotated;  ///< Their `readOnlyHint` is believed.

  bool operator==(const ToolWords&) const = default;
};

struct SortedTool {
  std::string name;
  bool reads = false;
  std::string why;
  bool is_local = false;  ///< A believed annotation says that it reaches no outside place.
  /// The task is about it. For a read, also if its name has no subject, or the task is about none of the
  /// tools.
  bool is_on_subject = false;
  std::string why_on_subject;

  [[nodiscard]] Json to_json() const;
};

/// In the order of `tools`. In doubt a tool writes, and nothing in its description can make it a read.
std::vector<SortedTool> sort_tools(const std::vector<Json>& tools, const ToolWords& words = {},
                                   const std::string& task = {});

/// As a document. `task` decides which reads are free; if it is empty, all are.
Json provenance_policy(const std::vector<Json>& tools, const ToolWords& words = {},
                       const std::string& task = {});

}  // namespace cofferdam::policy
