// What every sandbox holds: the system's programs, the run's own files in /etc, scratch folders and a clean
// environment.
#pragma once

#include <string>
#include <string_view>

#include "base/os/environment.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::sandbox {

/// Has no home and no workspace yet.
Spec system_spec(const Environment& host);

/// Whether `path` lies in the folders of programs that every sandbox shows.
bool is_system_program(std::string_view path);

/// Puts `spec.limits` where runtimes look for them, so that they size their heaps to fit.
void announce_limits(Spec& spec);

/// The folders of the host's PATH that can be seen inside, in their order, and then the system's.
std::string search_path(const Spec& spec, const Environment& host);

}  // namespace cofferdam::sandbox
