// The stages of past runs: which one a command means, and how long each is kept.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "workspace/stage/stage.hpp"

namespace cofferdam::workspace {

inline constexpr std::size_t most_kept_for_undo = 50;  ///< In each workspace.
inline constexpr Millis time_kept_for_undo = std::chrono::days(14);

/// Whether the run's workspace is `directory`, holds it or lies beneath it.
bool belongs_to_folder(const StageHeader& header, const std::string& directory);

/// The run that a command means. `run` is an id or the start of one. If it is empty, this is the latest run
/// on one of `shelves` that belongs to `directory`; where no run does, the very latest. If `shelves` has the
/// applied ones, a run is as late as its last apply.
Result<std::optional<std::string>> choose_stage(const std::string& state, const std::string& run,
                                                const std::string& directory,
                                                const std::vector<Shelf>& shelves);

/// Some of its changes have just reached the host.
void note_applied(const Stage& stage);
/// Refuses if a run of `directory` that is later than `stage` is still going, or cannot be undone.
Status require_no_later_run(const Stage& stage, const std::string& directory);

/// Removes the stages that are kept only for `undo` and are past either limit.
void prune_stages(const std::string& state, Time at = now());

}  // namespace cofferdam::workspace
