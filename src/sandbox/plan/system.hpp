// What every sandbox holds: the system's programs, the run's own files in /etc, scratch folders and a clean
// environment.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/os/environment.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::sandbox {

/// The microseconds over which a cgroup's share of the processors is counted; the kernel's default.
inline constexpr std::uint64_t cpu_period = 100'000;

/// Has no home and no workspace yet.
Spec system_spec(const Environment& host);

/// The same for an image, which brings its own programs, users and scratch folders. `hosts` maps names to
/// addresses.
Spec image_spec(const Environment& host, const std::string& hostname, const Variables& hosts);

/// Adds a line to the file of ours that `variable` names, unless the variable names another.
void add_setting(Spec& spec, const std::string& variable, const std::string& line);

/// Whether `path` lies in the folders of programs that every sandbox shows.
bool is_system_program(std::string_view path);

/// Puts `spec.limits` where runtimes look for them, so that they size their heaps to fit.
void announce_limits(Spec& spec);

/// The folders of the host's PATH that can be seen inside, in their order, and then the system's.
std::string search_path(const Spec& spec, const Environment& host);

}  // namespace cofferdam::sandbox
