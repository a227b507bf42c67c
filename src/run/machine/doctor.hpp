// Whether this machine can run sandboxes, found out by trying.
#pragma once

#include <vector>

#include "base/os/environment.hpp"
#include "gate/report.hpp"

namespace cofferdam::run {

/// `fail` is something that stops every run, and `not_checked` a feature that is missing or weaker here. The
/// evidence names the mend. The process must have one thread.
std::vector<gate::Probe> examine_machine(const Environment& host);

}  // namespace cofferdam::run
