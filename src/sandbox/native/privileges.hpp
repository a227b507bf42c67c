// Giving up privileges. Each of these holds for the process and all that it starts, and cannot be undone.
#pragma once

#include "base/error.hpp"

namespace cofferdam::sandbox {

Status drop_capabilities();
Status forbid_new_privileges();
/// The allow list of filters/main.cpp.
Status apply_seccomp();

}  // namespace cofferdam::sandbox
