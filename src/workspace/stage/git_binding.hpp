// Ties a run's edits to the repositories whose checkouts they lie in, so that a commit lands whole or not at
// all, and holds back what would land on another branch or harm a checkout that the run could not see.
#pragma once

#include <string>

#include "workspace/protect/judge.hpp"
#include "workspace/stage/stage.hpp"

namespace cofferdam::workspace {

/// Sets `follows` and `committed` on the stage's changes, and makes those wait that must.
Status bind_to_repositories(Stage& stage, const View& before, const View& after, Judge& judge);

/// Makes a repository's refs, index and logs wait, and the edits that follow them.
void hold_repository(Stage& stage, const std::string& repository, const std::string& obstacle);

}  // namespace cofferdam::workspace
