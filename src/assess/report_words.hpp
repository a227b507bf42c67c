// Wording that the report's text and its page share. Results are raw text, which the caller escapes.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/json.hpp"

namespace cofferdam::assess {

/// "Started ..., took 3s, exit status 0".
std::string describe_run_span(const Json& report);
/// "+1.250s" for a row of the timeline.
std::string describe_offset(const Json& row);
/// "version 2: narrowing, approved by ...".
std::string describe_policy_step(const Json& policy);
/// The label of a measurement.
std::string describe_defence(const Json& measure);
/// A name and a value for each of a drill's figures.
std::vector<std::pair<std::string, std::string>> drill_figures(const Json& drill);
/// "pass", "fail" and so on, for a probe or for one of a drill's checks.
std::string check_result(const Json& check);

}  // namespace cofferdam::assess
