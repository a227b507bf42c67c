// The bodies of Docker's requests. Each field is honoured, or refused with its cause. Pure.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/sections/engine_section.hpp"
#include "engine/terms/recipe.hpp"
#include "engine/terms/wire.hpp"

namespace cofferdam::engine {

/// The `Image` of a request to create a container.
Result<std::string> read_image_name(const Json& body);
/// `defaults` is the `config` member of that image's config.
Result<Recipe> read_container_request(const Json& body, const Json& defaults,
                                      const config::EngineSection& section);

struct ExecRequest {
  fleet::Execution execution;
  bool output = false;
  bool errors = false;
};
Result<ExecRequest> read_exec_request(const Json& body);

struct NetworkRequest {
  std::string name;
  bool internal = false;
  Variables labels;
};
Result<NetworkRequest> read_network_request(const Json& body, Reading& reading);
Endpoint read_endpoint(const Json& settings, Reading& reading);

struct VolumeRequest {
  std::string name;
  Variables labels;
};
Result<VolumeRequest> read_volume_request(const Json& body, Reading& reading);

/// "SIGTERM", "term" or "15".
Result<int> parse_signal(std::string_view text);
/// Of a container, a network or a volume.
Status check_name(std::string_view kind, std::string_view name);
/// From `ConsoleSize`.
fleet::TerminalSize read_terminal_size(Wire& wire);

// The parts of `read_container_request`.

void read_host_config(Wire& host, const config::EngineSection& section, Recipe& recipe);
void read_mounts(Wire& host, Recipe& recipe);
/// An anonymous volume at each path of `Volumes` that has no mount yet.
void add_volumes(const std::set<std::string>& paths, Recipe& recipe, Reading& reading);
/// Adds "NAME" or "NAME:ALIAS" for each of `Links`.
void read_links(Wire& wire, Endpoint& endpoint);
/// "80" is "80/tcp".
std::string port_key(std::string_view written);

}  // namespace cofferdam::engine
