#include "config/sections/config.hpp"

#include "base/json/document.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "config/presets/presets.hpp"
#include "config/sections/drill_section.hpp"
#include "config/sections/engine_section.hpp"
#include "config/sections/gate_section.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/sections/secrets_section.hpp"
#include "config/sections/sizes.hpp"
#include "config/sections/tools_section.hpp"
#include "config/sections/workspace_section.hpp"
#include "workspace/survey/view.hpp"

namespace cofferdam::config {

Result<Config> read_config(const Json& document, const std::string& folder, const Environment& host) {
  TRY(check_sizes(document));
  Origin origin{host, folder};
  Json expanded = TRY(expand_presets(document, origin));
  Config config{.folder = folder, .written = document, .document = std::move(expanded)};
  Fields top(config.document, "the config");
  // Expansion took these out. Asking for them makes them candidates for a misspelt key.
  top.value("use");
  top.value("preset");
  std::optional<Error> first_fault;
  const auto section = [&]<class Section>(Result<Section> read) -> std::shared_ptr<const Section> {
    if (read) return std::make_shared<const Section>(std::move(*read));
    if (!first_fault) first_fault = read.error();
    return nullptr;
  };
  config.sandbox = section(read_sandbox_section(top, origin));
  config.workspace = section(read_workspace_section(top, origin));
  config.secrets = section(read_secrets_section(top, origin));
  config.network = section(read_network_section(top, origin));
  config.tools = section(read_tools_section(top, origin));
  config.gate = section(read_gate_section(top, origin));
  config.engine = section(read_engine_section(top, origin));
  section(read_drill_section(top, origin));  // Only `drill` uses it, and every command checks it.
  // A misspelt section is the likelier cause of a fault elsewhere, so it is reported first.
  TRY(top.finish());
  if (first_fault) return Failure(*first_fault);
  config.referenced = std::move(origin.referenced);
  return config;
}

Result<Config> load_config(const std::string& path, const Environment& host) {
  const std::string absolute = host.resolve(path, host.directory);
  const Json document = TRY(load_document(absolute));
  auto config = read_config(document, parent_path(absolute), host);
  if (!config) return Failure(config.error().in_file(path));
  config->path = absolute;
  return config;
}

std::optional<std::string> find_config(const Environment& host) {
  std::optional<std::string> nearest;
  for (std::string folder = host.directory; folder != "/" && folder != host.home;
       folder = parent_path(folder)) {
    const std::string path = join_path(folder, config_file_name);
    if (!nearest && exists(path) && !workspace::is_stand_in(path)) nearest = path;
    if ((nearest && folder == host.directory) || exists(join_path(folder, ".git"))) return nearest;
  }
  return std::nullopt;
}

}  // namespace cofferdam::config
