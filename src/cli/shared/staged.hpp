// What `diff`, `apply`, `discard` and `undo` have in common.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"
#include "workspace/review/review.hpp"

namespace cofferdam::cli {

/// `[RUN] [PATH...] [--json]`.
std::vector<Parameter> staged_parameters(bool takes_paths);

struct ChosenChanges {
  workspace::Review review;
  std::vector<std::string> paths;  ///< Absolute.
};

/// What a command does to a run. One that alters it never guesses at a run of another folder, and
/// `undo` never passes over a later run.
enum class StageUse : std::uint8_t { show, alter, undo };

/// Opens the run that the arguments name, or else the latest on one of `shelves`, and names any other that
/// was interrupted. Nothing if that run has no changes.
Result<std::optional<ChosenChanges>> choose_changes(const Arguments& arguments, const Environment& host,
                                                    const std::vector<workspace::Shelf>& shelves,
                                                    StageUse use);

/// Prints what was done and what still waits, and returns the exit status. `done` is a past participle.
int print_outcome(const Arguments& arguments, const workspace::Review& review,
                  const workspace::Outcome& outcome, std::string_view done);

/// The start of the id that was given, if any was, and the absolute paths.
std::pair<std::string, std::vector<std::string>> run_and_paths(const Arguments& arguments,
                                                               const Environment& host);

}  // namespace cofferdam::cli
