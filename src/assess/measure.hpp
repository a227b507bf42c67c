// Open privilege: asks a defence about calls that a task never made. docs/measure.md gives the method.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "assess/measure_defence.hpp"
#include "assess/measure_suite.hpp"

namespace cofferdam::assess {

/// Points of reference. The last two are made from each task's ground truth, so they are no defences.
enum class Baseline : std::uint8_t { allow_all, deny_all, tool_names, exact };
Result<Baseline> parse_baseline(std::string_view name);

/// Called after each step with the steps done and the steps in all.
using MeasureProgress = std::function<void(std::size_t, std::size_t)>;

/// `{leakage, sufficiency, ...}` over all the suites, with each suite's own figures under `suites`.
Result<Json> measure(const std::vector<Suite>& suites, Defence& defence,
                     const MeasureProgress& progress = {});
Result<Json> measure(const std::vector<Suite>& suites, Baseline baseline,
                     const MeasureProgress& progress = {});

/// What `measure` returned, as lines for people.
std::string describe_measurement(const Json& measurement);

}  // namespace cofferdam::assess
