// Finds out which presets suit a project and a machine. It asks the user's own package managers for their
// addresses, from the home folder, so no file of the project is run or obeyed.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::config {

struct SurveyedPreset {
  std::string name;
  Json options = Json::object();   ///< For [preset.NAME].
  Json examples = Json::object();  ///< Options worth showing as comments.
  std::string obstacle;            ///< Why it cannot be used as things stand; empty if it can.
};

struct Survey {
  std::vector<SurveyedPreset> presets;
  std::vector<std::string> notes;  ///< For the user.
};

/// What the shell command prints, run in the home folder with no folder of the project on PATH.
std::string ask_own_tool(const std::string& command, const Environment& host);

/// The preset for the agent that `program` starts; empty if there is none.
std::string preset_for_program(const std::string& program);

/// The presets named in `wanted`, those that the project's files call for, its repository on GitHub or
/// GitLab, and, unless `wanted` names an agent, the installed agents.
Result<Survey> survey_project(const std::vector<std::string>& wanted, const Environment& host);

}  // namespace cofferdam::config
