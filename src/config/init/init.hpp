// A project's first cofferdam.toml.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::config {

struct InitOptions {
  std::vector<std::string> presets;  ///< Wanted whether or not they are recognised.
  std::string import_path;           ///< Settings of another sandbox; empty for none.
  bool live = false;
  bool bare = false;      ///< Leave out the user's toolchains, caches and agent set-up.
  std::string home_name;  ///< The kept home; empty for a new one in each run.
};

struct Draft {
  std::string text;                   ///< It reads back as a valid config.
  std::vector<std::string> summary;   ///< What it lets a run do, a line for each preset.
  std::vector<std::string> notes;     ///< What the user has still to do.
  std::vector<std::string> left_out;  ///< What an import could not carry over.
  bool shows_machine = false;         ///< It shows toolchains, caches or the agent's set-up.
};

/// Refuses a folder that no run may start in, and, unless `replace`, one that has a config.
Status check_init_folder(const Environment& host, bool replace);
/// Writes nothing.
Result<Draft> draft_config(const InitOptions& options, const Environment& host);
/// Writes the draft into the working directory and trusts it. A config that was there becomes its ".old".
Status adopt_draft(const Draft& draft, const Environment& host);

/// A name for the project's kept home that no other folder gets.
std::string suggest_home_name(const Environment& host);

}  // namespace cofferdam::config
