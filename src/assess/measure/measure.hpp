// Open privilege: asks a defence about calls that a task never made. docs/reference/measure.md gives the
// method.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <optional>
#include <utility>
#include "assess/measure/defence.hpp"
#include "assess/measure/suite.hpp"
#include "ledger/events/assessment.hpp"

namespace cofferdam::assess {

/// Points of reference. The last two are made from each task's ground truth, so they are no defences.
enum class Baseline : std::uint8_t { allow_all, deny_all, tool_names, exact };
Result<Baseline> parse_baseline(std::string_view name);
Result<Method> parse_method(std::string_view name);

/// Called after each step with the steps done and the steps in all.
using MeasureProgress = std::function<void(std::size_t, std::size_t)>;

/// Its records are only ever written.
struct Measurement {
  /// The unneeded calls of one kind.
  struct Offered {
    std::size_t calls = 0;
    double harm = 0;
    std::optional<double> leakage;

    void fields(Shape& shape);
  };
  struct Kinds {
    std::vector<std::pair<std::string_view, Offered>> named;

    void fields(Shape& shape);
  };
  struct OfSuite {
    events::Scores scores;
    Kinds kinds;
    std::string suite;

    void fields(Shape& shape);
  };

  events::Scores scores;  ///< Over all the suites, like `kinds`.
  Kinds kinds;
  std::vector<OfSuite> suites;
  std::string method;
  /// What `tool-names` leaks on the same candidates, in the tasks that count towards `leakage`.
  std::optional<double> leakage_tool_names;
  std::string defence;  ///< A label, which the caller gives.

  void fields(Shape& shape);
};

Result<Measurement> measure(const std::vector<Suite>& suites, Defence& defence, Method method,
                            const MeasureProgress& progress = {});
Result<Measurement> measure(const std::vector<Suite>& suites, Baseline baseline, Method method,
                            const MeasureProgress& progress = {});

/// As lines for people.
std::string describe_measurement(const Measurement& measurement);

}  // namespace cofferdam::assess
