// `run --worktree NAME`: a branch and a folder for one agent.
#pragma once

#include <string>
#include "run/context/request.hpp"

namespace cofferdam::run {

/// Turns `request` to the linked worktree `name` of its repository, which is made if it is new: the folder
/// REPOSITORY.worktrees/NAME, on the branch NAME. The process must have one thread.
Status move_to_worktree(Request& request, const std::string& name, const Environment& host);

}  // namespace cofferdam::run
