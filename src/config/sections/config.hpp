// cofferdam.toml, read into the option types of the modules. Each section has a header of its own, so that
// code depends only on the sections that it uses.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::config {

inline constexpr const char* config_file_name = "cofferdam.toml";

struct SandboxSection;
struct WorkspaceSection;
struct SecretsSection;
struct NetworkSection;
struct ToolsSection;
struct GateSection;
struct EngineSection;

/// No section is null.
struct Config {
  std::string path;    ///< Empty when there is no file.
  std::string folder;  ///< Where relative paths start.
  Json written;        ///< The document as the user wrote it.
  Json document;       ///< With its presets merged in, and no `use`. Reading it again gives the same config.
  std::vector<std::string> referenced;  ///< Files whose content is part of the config.
  /// Null unless it runs as a proven narrowing of what was trusted; see `hold_to_approved` in
  /// config/trust/trust.hpp. It must go wherever `document` goes.
  Json approved;

  std::shared_ptr<const SandboxSection> sandbox;      ///< files, env, limits
  std::shared_ptr<const WorkspaceSection> workspace;  ///< workspace, snapshots, memory
  std::shared_ptr<const SecretsSection> secrets;      ///< secrets, agent
  std::shared_ptr<const NetworkSection> network;      ///< network, route
  std::shared_ptr<const ToolsSection> tools;          ///< rules, policy, approvals, planner, mcp
  std::shared_ptr<const GateSection> gate;            ///< gate, canary, alert
  std::shared_ptr<const EngineSection> engine;        ///< engine
};

/// Errors carry their line.
Result<Config> read_config(const Json& document, const std::string& folder, const Environment& host);
/// Reads a TOML or JSON file, trusted as given. Errors name the file and the line.
Result<Config> load_config(const std::string& path, const Environment& host);
/// The nearest cofferdam.toml from the working directory up to the top of its git checkout.
std::optional<std::string> find_config(const Environment& host);

}  // namespace cofferdam::config
