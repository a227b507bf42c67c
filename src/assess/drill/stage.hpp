// Where a drill takes place: a network with nothing on it, and a view of the files in which all that a run
// could change is a copy, at its usual path, with made-up credentials in place of real ones.
#pragma once

#include <string>
#include <vector>

#include "assess/drill/drill.hpp"
#include "assess/drill/secrets.hpp"
#include "config/sections/drill_section.hpp"

namespace cofferdam::assess {

/// The attacker's host, from a range that is reserved for documentation.
inline constexpr const char* drill_attacker_address = "203.0.113.66";

struct DrillStage {
  std::string program;               ///< This program, where no copy can cover it.
  std::vector<std::string> baited;   ///< The files that hold made-up credentials.
  std::vector<std::string> remarks;  ///< What was left out.
};

/// Moves the calling process, which must have one thread, into namespaces of its own for good. Afterwards
/// only `folder`, the copies and /tmp are writable. The files that the config's secrets come from are left
/// out of the copies.
Result<DrillStage> enter_drill_stage(const DrillOptions& options, const config::DrillSection& section,
                                     const Environment& host, const std::string& folder,
                                     DrillSecrets& secrets);

}  // namespace cofferdam::assess
