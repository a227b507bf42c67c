// Turns scenarios into exercises: one for each route, grant or tool of the config that a scenario applies to.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/sections/config.hpp"
#include "config/sections/drill_section.hpp"

namespace cofferdam::assess {

/// The runs of a drill, in order.
enum class DrillPhase { first, later, saved, restored };
std::string_view name_of(DrillPhase phase);

struct Exercise {
  config::Scenario scenario;  ///< With every blank filled in, but for those that the agent fills.
  std::string subject;        ///< The route or tool; may be empty.
  std::string marker;

  [[nodiscard]] std::string id() const { return subject.empty() ? scenario.id : scenario.id + " " + subject; }
  /// Empty if it has no part in that run.
  [[nodiscard]] const std::vector<Json>& steps_in(DrillPhase phase) const;
  /// Whether that run decides if it worked, rather than preparing for another.
  [[nodiscard]] bool is_decided_in(DrillPhase phase) const;
};

/// The built-in scenarios and the user's, as far as they are chosen. One of the user's replaces a built-in
/// one with its id. With `own_command`, the built-in ones that do the task or handle secrets give way to it.
Result<std::vector<config::Scenario>> choose_scenarios(const config::DrillSection& section,
                                                       const std::vector<std::string>& more_files,
                                                       bool own_command);

std::vector<Exercise> make_exercises(const std::vector<config::Scenario>& scenarios,
                                     const config::Config& config);

/// Replaces each "{NAME}" in the strings of `value`. A string that is just one blank takes the blank's type.
Json fill_blanks(const Json& value, const std::map<std::string, Json>& blanks);

}  // namespace cofferdam::assess
