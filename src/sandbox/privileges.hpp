// Giving up privileges. Each of these holds for the process and all that it starts, and cannot be undone.
#pragma once

#include "base/error.hpp"
#include "base/fd.hpp"

namespace cofferdam::sandbox {

Status drop_capabilities();
Status forbid_new_privileges();
/// The allow list of filters/main.cpp.
Status apply_seccomp();
/// Makes every rename wait for an answer on the returned descriptor.
Result<Fd> report_renames();

}  // namespace cofferdam::sandbox
