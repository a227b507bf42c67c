// Moves changes between a stage and the host. Undoing is applying with the two versions swapped.
//
// No version of a file is ever without a name: what a step replaces is first linked or copied into the stage,
// and each step is one rename or one removal. All copying comes before the first step, so a full disk stops
// a transfer before it has changed anything.
#pragma once

#include <cstdint>

#include "workspace/stage/stage.hpp"

namespace cofferdam::workspace {

enum class Direction : std::uint8_t { apply, undo };

/// Moves each change that is `due`, or for `undo` each that is `reverting`. One that meets an obstacle goes
/// back to its former state with `obstacle` set. The journal must be written before, and the stage settled
/// after. After an error the rest is still in the journal.
Status transfer(Stage& stage, Direction direction);

/// After a crash: finds out which of the journal's changes had arrived, and clears away half-made copies.
Status recognise_arrivals(Stage& stage);

}  // namespace cofferdam::workspace
