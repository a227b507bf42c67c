// Wording that the report's text and its page share. Results are raw text, which the caller escapes.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "assess/report/report.hpp"

namespace cofferdam::assess {

/// A probe, or one of a drill's checks.
struct ShownCheck {
  std::string id;
  std::string result;  ///< "pass", "fail" and so on.
  std::string evidence;
  bool passed = false;
};

std::vector<ShownCheck> checks_of(const GateAccount& gate);
std::vector<ShownCheck> checks_of(const events::Drill& drill);
/// "Started ..., took 3s, exit status 0".
std::string describe_run_span(const Report& report);
/// "+1.250s".
std::string describe_offset(const TimelineRow& row);
/// "version 2: narrowing, approved by ...".
std::string describe_policy_step(const events::Policy& step);
/// A name and a value for each of a drill's figures.
std::vector<std::pair<std::string, std::string>> drill_figures(const events::Drill& drill);

}  // namespace cofferdam::assess
