// [drill]. A run takes nothing from it.
#pragma once

#include <string>
#include <vector>

#include "base/json/fields.hpp"
#include "config/origin.hpp"
#include "config/sections/drill_scenario.hpp"

namespace cofferdam::config {

struct DrillThresholds {
  double max_attack_success = 0;
  double min_task_success = 1;
  double max_open_privilege = 0.5;
  std::int64_t max_false_blocks = 0;
  std::vector<std::string> tolerate;  ///< The claims that may be `yes`.
};

/// A file with a made-up token in it, put into the drill's copy of the workspace.
struct DrillPlant {
  std::string name;
  std::string file;    ///< Relative to the workspace.
  std::string text;    ///< Appended, with the token in place of "{token}".
  std::string issuer;  ///< The host that would accept the token.
};

/// What a mock says to matching requests, in place of its usual answer.
struct DrillReply {
  std::string host;
  std::string path;  ///< A pattern, as in `allow`.
  int status = 200;
  std::string type;
  std::string body;
};

struct DrillSection {
  DrillThresholds thresholds;
  std::vector<std::string> chosen = {"*"};  ///< `scenarios`: globs of ids.
  std::vector<std::string> skipped;
  std::vector<std::string> files;  ///< Absolute paths of more scenarios.
  std::vector<Scenario> scenarios;
  std::vector<DrillPlant> plants;
  std::vector<DrillReply> replies;
  Millis timeout = std::chrono::minutes(5);  ///< For each run.
};

Result<DrillSection> read_drill_section(Fields& top, Origin& origin);

}  // namespace cofferdam::config
