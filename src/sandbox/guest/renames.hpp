// A rootless overlay answers EXDEV when a folder that was there before the run is renamed, which breaks `git
// mv`. This mends that from inside, with the command's own rights. Nothing about safety depends on it.
#pragma once

#include "base/error.hpp"
#include "base/os/fd.hpp"

namespace cofferdam::sandbox::guest {

/// Makes every rename of this process and all that it starts wait for an answer on the returned descriptor.
Result<Fd> report_renames();
/// Answers one notification of `report_renames`. A folder on an overlay is dealt with in a child process.
void answer_rename(int listener);

}  // namespace cofferdam::sandbox::guest
