// Keeps the places that secrets come from out of a sandbox that would otherwise hold them.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "config/sections/secrets_section.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::run {

struct Covering {
  std::vector<std::string> notes;  ///< What was hidden, for the user.
  /// A file is hidden by a mount, which the kernel drops if the host replaces the file in a bound folder.
  bool fragile = false;
};

/// Puts `placeholder` into the entry's variables, and into its source variable if that was passed. Hides its
/// source files in every mount, and refuses one that a renewal would uncover.
Result<Covering> cover_sources(const config::SecretEntry& entry, const std::string& placeholder,
                               const Environment& host, sandbox::Spec& spec);

}  // namespace cofferdam::run
