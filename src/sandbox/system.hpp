// What every sandbox holds: the system's programs, a made-up /etc, scratch folders and a clean environment.
#pragma once

#include <string>

#include "base/environment.hpp"
#include "sandbox/spec.hpp"

namespace cofferdam::sandbox {

/// Has no home and no workspace yet.
Spec system_spec(const Environment& host);

/// The folders of the host's PATH that can be seen inside, in their order, and then the system's.
std::string search_path(const Spec& spec, const Environment& host);

}  // namespace cofferdam::sandbox
