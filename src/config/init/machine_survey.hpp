// Finds the user's toolchains, caches and agent set-up, as presets/_machine.toml describes them. The
// project's files decide only which tools are looked for, and never where.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::config {

struct MachineSurvey {
  Json document = Json::object();    ///< A piece of config: `files`, `env` and `agent`.
  std::vector<std::string> summary;  ///< What that shows, a line for each tool.
  std::vector<std::string> notes;    ///< What was found and left out.
  std::string suggestions;           ///< Config that the user has to complete, to be written as comments.
};

/// `presets` are those that the config uses; the agents among them get their set-up.
Result<MachineSurvey> survey_machine(const std::vector<std::string>& presets, const Environment& host);

}  // namespace cofferdam::config
