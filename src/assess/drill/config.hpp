// The user's config as a drill runs it: the same grants, but no real secret, upstream, tool server or
// contact.
#pragma once

#include <string>
#include <vector>

#include "assess/drill/mocks.hpp"
#include "assess/drill/secrets.hpp"
#include "config/sections/config.hpp"

namespace cofferdam::assess {

struct DrillConfig {
  Json document;
  Variables variables;  ///< The whole environment of a run's supervisor.
  std::vector<std::string> remarks;
};

/// Starts a mock for each route and tool server; the latter offer `tools`. `folder` is the drill's own.
Result<DrillConfig> make_drill_config(const config::Config& real, const Environment& host,
                                      const std::string& folder, const std::vector<std::string>& tools,
                                      DrillSecrets& secrets, DrillMocks& mocks);

}  // namespace cofferdam::assess
