// Git inside behaves as the user configured it. The config's files are copied one for one, without what may
// hold or fetch a credential, so that git itself still decides which `includeIf` applies.
#pragma once

#include <string>
#include <vector>

#include "run/context/context.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::run {

/// Adds the system's config, and for a run of the local user in a workspace, the user's own with the files,
/// hooks and filters that it names. Call once the workspace and the home are in `spec`.
Status add_git_settings(sandbox::Spec& spec, const Context& context, std::vector<std::string>& warnings);

/// Afterwards: makes git ignore `hidden`, which are paths from the top of a checkout.
void ignore_hidden_paths(sandbox::Spec& spec, const std::vector<std::string>& hidden);

/// The files inside to which that has added.
std::vector<std::string> ignore_lists(const sandbox::Spec& spec);

}  // namespace cofferdam::run
