// A gate's report for the tools of a CI system. In both formats `unknown` is never shown as a pass.
#pragma once

#include <string>

#include "base/json/json.hpp"
#include "gate/report.hpp"

namespace cofferdam::gate {

/// JUnit XML, a test case for each probe: `fail` is a failure, `unknown` an error and `not_checked` skipped.
std::string report_as_junit(const Report& report);
/// SARIF 2.1.0, a rule and a result for each probe.
Json report_as_sarif(const Report& report);

}  // namespace cofferdam::gate
