// The gate's probes and a drill's checks, for a reader who does not know their ids.
#pragma once

#include <algorithm>
#include <string>
#include <vector>
#include "ledger/events/assessment.hpp"
#include "ledger/events/run.hpp"

namespace cofferdam::assess {

/// Raw text, in which `meaning` and `next_step` are our own and mark commands with backticks.
struct ShownCheck {
  std::string id;
  std::string result;  ///< "pass", "fail" and so on.
  std::string title;
  std::string evidence;
  std::string meaning;  ///< Of this result. Empty for a pass, like `next_step`.
  std::string next_step;

  [[nodiscard]] bool passed() const { return result == "pass"; }
  /// It failed or had no answer, which is more than not being checked.
  [[nodiscard]] bool objects() const { return result == "fail" || result == "unknown"; }

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("result", result);
    shape.field("title", title);
    shape.field("evidence", evidence);
    shape.field("meaning", meaning);
    shape.field("next_step", next_step);
  }
};

ShownCheck explain(const events::Probe& probe);
ShownCheck explain(const events::DrillCheck& check);

/// Those that object come first.
template <class Check>
std::vector<ShownCheck> explain_all(const std::vector<Check>& checks) {
  std::vector<ShownCheck> shown;
  shown.reserve(checks.size());
  for (const Check& check : checks) shown.push_back(explain(check));
  std::ranges::stable_partition(shown, &ShownCheck::objects);
  return shown;
}

}  // namespace cofferdam::assess
