// What a run's sandbox holds apart from what the parts add.
#pragma once

#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "run/context/request.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::run {

/// The system, the command's installation, and the config's [files], [env] and [limits].
Result<sandbox::Spec> begin_layout(const Request& request, const Environment& host,
                                   std::vector<std::string>& warnings);
/// Once the parts have planned: sets PATH, announces the limits, and hides the state folder wherever a mount
/// would show it.
Status finish_layout(sandbox::Spec& spec, const Environment& host);

}  // namespace cofferdam::run
