// A stage's changes in words. Every path and every line of content is made safe for a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/json/json.hpp"
#include "workspace/review/review.hpp"

namespace cofferdam::workspace {

/// From this many files on, a deletion is worth a line.
inline constexpr std::size_t least_mass_deletion = 20;

/// `{run, path, change, type, state, protected, memory, conflict}`, and for one that is not applied `reason`
/// and `staged`, the path of the run's version.
Json change_as_json(const Stage& stage, std::size_t index);
/// One line: what happened to the path, and why that waits.
std::string change_as_line(const Stage& stage, std::size_t index);
/// The patch from the host's version to the run's, or a line on why there is none. May be empty.
Result<std::string> change_as_patch(const Stage& stage, std::size_t index);

/// What waits and what to do about it, for the end of a run or a command. Empty if nothing does.
std::vector<std::string> describe_waiting(const Stage& stage);
/// For the end of a run: a mass deletion, what waits, and the review's warnings.
std::vector<std::string> describe_outcome(const Review& review);
/// That a stage was cut short, and how to finish it.
std::string describe_interrupted(const StageHeader& header);
/// That a credential is in a memory, and what to do.
std::string describe_exposure(const std::string& name);
/// The first few, and how many more there are.
std::string name_a_few(std::vector<std::string> paths);

}  // namespace cofferdam::workspace
