#include "engine/terms/requests.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/os/process.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::engine {
namespace {

constexpr std::size_t longest_name = 200;

/// NAME alone takes a variable away, which is honoured only where there is none.
Variables read_variables(Wire& wire, const std::vector<std::string>& defaults) {
  Variables variables;
  for (const std::string& entry : wire.texts("Env")) {
    const std::size_t equals = entry.find('=');
    const auto sets_it = [&](const std::string& given) { return given.starts_with(entry + "="); };
    if (equals == 0 || entry.empty()) {
      wire.reject("Env", "has a variable with no name");
    } else if (equals != std::string::npos) {
      variables[entry.substr(0, equals)] = entry.substr(equals + 1);
    } else if (std::ranges::any_of(defaults, sets_it)) {
      wire.reject("Env", fmt::format("cannot unset the image's {}; give it a value", printable(entry, 80)));
    }
  }
  return variables;
}

/// Each member that is given takes the place of the image's.
Json merged_health(const Json& given, const Json& defaults, Reading& reading) {
  Json merged = defaults.is_object() ? defaults : Json::object();
  Wire wire(given, reading);
  for (const char* key : {"Test", "Interval", "Timeout", "StartPeriod", "StartInterval", "Retries"}) {
    if (!is_blank(wire.value(key))) merged.set(key, wire.value(key));
  }
  return merged;
}

std::optional<HealthCheck> read_health(const Json& merged, const std::vector<std::string>& shell,
                                       Reading& reading) {
  Wire wire(merged, reading);
  HealthCheck check;
  const auto read_span = [&](std::string_view key, Millis& span) {
    const std::chrono::nanoseconds given(wire.integer(key));
    if (given.count() != 0 && given < Millis(1)) wire.reject(key, "of a health check must be 1ms or more");
    if (given.count() > 0) span = std::chrono::duration_cast<Millis>(given);
  };
  read_span("Interval", check.interval);
  read_span("Timeout", check.timeout);
  read_span("StartPeriod", check.start_period);
  read_span("StartInterval", check.start_interval);
  if (wire.integer("Retries") > 0) check.retries = wire.integer("Retries");
  const std::vector<std::string> test = wire.texts("Test");
  if (test.empty() || test[0] == "NONE") return std::nullopt;
  if (test.size() < 2 || (test[0] != "CMD" && test[0] != "CMD-SHELL"))
    wire.reject("Test", "of a health check must be NONE, or CMD or CMD-SHELL and a command");
  if (test[0] == "CMD-SHELL") check.words = shell.empty() ? std::vector<std::string>{"/bin/sh", "-c"} : shell;
  check.words.insert(check.words.end(), test.begin() + 1, test.end());
  return check;
}

void read_command(Wire& wire, const Json& defaults, Recipe& recipe) {
  recipe.entrypoint = wire.texts("Entrypoint");
  recipe.arguments = wire.texts("Cmd");
  if (recipe.entrypoint.empty()) {
    if (recipe.arguments.empty()) recipe.arguments = defaults["Cmd"].texts();
    if (wire.value("Entrypoint").is_null()) recipe.entrypoint = defaults["Entrypoint"].texts();
  }
  if (recipe.entrypoint == std::vector<std::string>{""}) recipe.entrypoint.clear();
  if (recipe.words().empty()) wire.reading().keep(bad_input("no command specified"));
}

void read_process(Wire& wire, const Json& defaults, Recipe& recipe) {
  const auto or_default = [&](const char* key) {
    std::string given = wire.text(key);
    return given.empty() ? defaults[key].text() : given;
  };
  read_command(wire, defaults, recipe);
  recipe.variables = read_variables(wire, defaults["Env"].texts());
  recipe.user = or_default("User");
  if (const std::string given = wire.text("WorkingDir"); !given.empty() && !given.starts_with('/'))
    wire.reject("WorkingDir", "must be an absolute path");
  recipe.directory = or_default("WorkingDir");
  recipe.hostname = wire.text("Hostname");
  recipe.terminal = wire.flag("Tty");
  recipe.open_input = wire.flag("OpenStdin");
  recipe.input_once = wire.flag("StdinOnce");
  const std::string stop_signal = or_default("StopSignal");
  const Result<int> number = stop_signal.empty() ? SIGTERM : parse_signal(stop_signal);
  if (!number) wire.reading().keep(Failure(number.error()));
  recipe.stop_signal = number.value_or(SIGTERM);
  if (!wire.value("StopTimeout").is_null()) recipe.stop_seconds = wire.integer("StopTimeout");
}

Json keys_as_object(const std::set<std::string>& keys) {
  Json object = Json::object();
  for (const std::string& key : keys) object.members().emplace_back(key, Json::object());
  return keys.empty() ? Json() : object;
}

Json list_or_null(const std::vector<std::string>& texts) {
  return texts.empty() ? Json() : Json(texts);
}

Json show_config(Wire& wire, const Json& defaults, const Recipe& recipe,
                 const std::set<std::string>& volumes) {
  std::vector<std::string> variables = assignments(recipe.variables);
  for (const std::string& entry : defaults["Env"].texts()) {
    if (!recipe.variables.contains(entry.substr(0, entry.find('=')))) variables.push_back(entry);
  }
  Json shown = Json::object({{"Domainname", ""},
                             {"User", recipe.user},
                             {"AttachStdin", wire.flag("AttachStdin")},
                             {"AttachStdout", wire.flag("AttachStdout")},
                             {"AttachStderr", wire.flag("AttachStderr")},
                             {"Tty", recipe.terminal},
                             {"OpenStdin", recipe.open_input},
                             {"StdinOnce", recipe.input_once},
                             {"Env", variables},
                             {"Cmd", list_or_null(recipe.arguments)},
                             {"Image", recipe.image},
                             {"Volumes", keys_as_object(volumes)},
                             {"WorkingDir", recipe.directory},
                             {"Entrypoint", list_or_null(recipe.entrypoint)},
                             {"Labels", encode(recipe.labels)}});
  if (!recipe.exposed.empty()) shown.set("ExposedPorts", keys_as_object(recipe.exposed));
  if (recipe.stop_seconds) shown.set("StopTimeout", *recipe.stop_seconds);
  return shown;
}

void read_networks(Wire& wire, const std::string& mode, Endpoint of_mode, Recipe& recipe) {
  Wire networking(wire.value("NetworkingConfig"), wire.reading());
  const auto proper = [](const std::string& name) {
    return name.empty() || name == "default" ? "bridge" : name;
  };
  for (const auto& [name, settings] : networking.entries("EndpointsConfig"))
    recipe.networks[proper(name)] = read_endpoint(settings, wire.reading());
  if (proper(mode) != "bridge" || recipe.networks.empty() || recipe.networks.contains("bridge"))
    recipe.networks[proper(mode)].links.merge(of_mode.links);
  if (wire.flag("NetworkDisabled")) recipe.networks = {{"none", {}}};
}

/// The engine's socket is the host's in all but name, so only a reaper gets a way to it, and a narrow one.
void spare_the_socket(Recipe& recipe, Reading& reading) {
  const auto is_socket = [](const Mount& mount) {
    return mount.type == MountType::bind && file_name(mount.target) == "docker.sock";
  };
  if (std::erase_if(recipe.mounts, is_socket) == 0) return;
  const auto label = recipe.labels.find("org.testcontainers.ryuk");
  recipe.is_reaper = recipe.image.contains("testcontainers/ryuk") ||
                     (label != recipe.labels.end() && label->second == "true");
  if (!recipe.is_reaper) {
    reading.keep(
        refuse("Cofferdam refuses to mount the engine's socket: with it a container could enter "
               "every other. Only Testcontainers' reaper may ask for it"));
  }
}

}  // namespace

Result<std::string> read_image_name(const Json& body) {
  Reading ignored;
  std::string name = Wire(body, ignored).text("Image");
  if (name.empty()) return bad_input("the request names no `Image`");
  return name;
}

Result<Recipe> read_container_request(const Json& body, const Json& defaults,
                                      const config::EngineSection& section) {
  Reading reading{.droppable = section.drop_fields};
  Recipe recipe;
  {
    Wire wire(body, reading);
    // dockerode repeats the query in the body.
    wire.pass_over({"name", "platform", "ArgsEscaped", "OnBuild"});
    recipe.image = wire.text("Image");
    read_process(wire, defaults, recipe);
    recipe.labels = wire.table("Labels");
    for (const auto& [name, value] : defaults["Labels"].members()) recipe.labels.emplace(name, value.text());
    std::set<std::string> volumes;
    for (const Json* source : {&defaults["Volumes"], &wire.value("Volumes")}) {
      for (const auto& [path, nothing] : source->members()) volumes.insert(normalise_path("/" + path));
    }
    for (const Json* source : {&defaults["ExposedPorts"], &wire.value("ExposedPorts")}) {
      for (const auto& [port, nothing] : source->members()) recipe.exposed.insert(port_key(port));
    }
    const Json health = merged_health(wire.value("Healthcheck"), defaults["Healthcheck"], reading);
    const std::vector<std::string> shell = wire.texts("Shell");
    recipe.health = read_health(health, shell.empty() ? defaults["Shell"].texts() : shell, reading);
    wire.allow_only("MacAddress", {}, "a container has only loopback");

    Wire host(wire.value("HostConfig"), reading);
    read_host_config(host, section, recipe);
    Endpoint linked;
    read_links(host, linked);
    const std::string mode = host.text("NetworkMode");
    const bool is_shared = mode == "host" || mode.starts_with("container:");
    if (is_shared) host.decline("NetworkMode", "each container has a network of its own, with only loopback");
    read_networks(wire, is_shared ? "" : mode, std::move(linked), recipe);
    if (is_shared) recipe.networks = {{"bridge", {}}};
    add_volumes(volumes, recipe, reading);
    spare_the_socket(recipe, reading);

    recipe.shown_config = show_config(wire, defaults, recipe, volumes);
    if (!is_blank(health)) recipe.shown_config.set("Healthcheck", health);
    recipe.shown_host_config = wire.value("HostConfig");
    recipe.shown_host_config.set("NetworkMode",
                                 is_shared || mode.empty() || mode == "default" ? "bridge" : mode);
  }
  TRY(reading.outcome());
  for (const std::string& key : reading.dropped) {
    if (key != "NetworkMode") recipe.shown_host_config.erase(key);
  }
  recipe.dropped.insert(recipe.dropped.end(), reading.dropped.begin(), reading.dropped.end());
  return recipe;
}

Result<ExecRequest> read_exec_request(const Json& body) {
  Reading reading;
  ExecRequest request;
  {
    Wire wire(body, reading);
    wire.pass_over({"Container", "Detach", "DetachKeys"});
    fleet::Execution& execution = request.execution;
    execution.words = wire.texts("Cmd");
    execution.variables = read_variables(wire, {});
    execution.directory = wire.text("WorkingDir");
    execution.user = wire.text("User");
    execution.streams_input = wire.flag("AttachStdin");
    const fleet::TerminalSize size = read_terminal_size(wire);
    if (wire.flag("Tty")) execution.terminal = size;
    request.output = wire.flag("AttachStdout");
    request.errors = wire.flag("AttachStderr");
    if (wire.flag("Privileged")) reading.keep(refuse("Cofferdam refuses `Privileged`: it lifts the sandbox"));
    if (execution.words.empty()) reading.keep(bad_input("No exec command specified"));
  }
  TRY(reading.outcome());
  return request;
}

Result<NetworkRequest> read_network_request(const Json& body, Reading& reading) {
  NetworkRequest request;
  {
    Wire wire(body, reading);
    wire.pass_over({"CheckDuplicate", "Attachable", "EnableIPv4"});
    request = {wire.text("Name"), wire.flag("Internal"), wire.table("Labels")};
    wire.allow_only("Driver", {"bridge", "default"}, "the only driver is `bridge`");
    wire.allow_only("Scope", {"local"}, "the engine is one machine's");
    wire.allow_only("EnableIPv6", {}, "peers reach each other over IPv4");
    Wire addresses(wire.value("IPAM"), reading);
    addresses.allow_only("Driver", {"default"}, "the engine chooses the addresses");
    if (!is_blank(addresses.value("Config")))
      wire.decline("IPAM", "the engine chooses the addresses, so use the containers' names");
  }
  TRY(reading.outcome());
  TRY(check_name("network", request.name));
  return request;
}

Endpoint read_endpoint(const Json& settings, Reading& reading) {
  Wire wire(settings, reading);
  // Docker fills these in, and clients send back what they were shown.
  wire.pass_over({"NetworkID", "EndpointID", "Gateway", "IPPrefixLen", "DNSNames", "GwPriority"});
  Endpoint endpoint{.aliases = wire.texts("Aliases")};
  read_links(wire, endpoint);
  const auto is_set = [](const Json::Member& member) { return !is_blank(member.second); };
  if (std::ranges::any_of(wire.entries("IPAMConfig"), is_set) || !wire.text("IPAddress").empty())
    wire.decline("IPAMConfig", "the engine chooses the addresses, so use the containers' names");
  wire.allow_only("MacAddress", {}, "a container has only loopback");
  return endpoint;
}

void read_links(Wire& wire, Endpoint& endpoint) {
  for (const std::string& link : wire.texts("Links")) {
    const std::vector<std::string_view> pieces = split(link, ':');
    endpoint.links[file_name(pieces.back())] = file_name(pieces.front());
  }
}

Result<VolumeRequest> read_volume_request(const Json& body, Reading& reading) {
  VolumeRequest request;
  {
    Wire wire(body, reading);
    request = {wire.text("Name"), wire.table("Labels")};
    wire.allow_only("Driver", {"local"}, "the only driver is `local`");
    wire.allow_only("DriverOpts", {}, "they could mount anything of the host's");
  }
  TRY(reading.outcome());
  return request;
}

fleet::TerminalSize read_terminal_size(Wire& wire) {
  const std::vector<Json>& size = wire.list("ConsoleSize");
  const auto side = [&](std::size_t index) {
    return static_cast<std::uint16_t>(std::clamp<std::int64_t>(size[index].to_int().value_or(0), 0, 0xffff));
  };
  if (size.size() != 2 || side(0) == 0 || side(1) == 0) return {};
  return {side(0), side(1)};
}

Result<int> parse_signal(std::string_view text) {
  const std::string name = lower(lower(text).starts_with("sig") ? text.substr(3) : text);
  std::optional<std::int64_t> number = parse_int(name);
  if (name == "rtmin") number = SIGRTMIN;
  if (name == "rtmax") number = SIGRTMAX;
  for (int offset = 1; name.starts_with("rtm") && offset < SIGRTMAX - SIGRTMIN; ++offset) {
    // A "+" that a client did not encode arrives as a space.
    if (replace_all(name, " ", "+") == fmt::format("rtmin+{}", offset)) number = SIGRTMIN + offset;
    if (name == fmt::format("rtmax-{}", offset)) number = SIGRTMAX - offset;
  }
  for (int candidate = 1; !number && candidate < SIGRTMIN; ++candidate) {
    const char* known = sigabbrev_np(candidate);
    if (known != nullptr && lower(known) == name) number = candidate;
  }
  if (!number || *number < 1 || *number > SIGRTMAX)
    return bad_input("invalid signal: {}", printable(text, 40));
  return static_cast<int>(*number);
}

Status check_name(std::string_view kind, std::string_view name) {
  const auto is_plain = [](char letter) {
    return (letter >= '0' && letter <= '9') || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z');
  };
  const auto fits = [&](char letter) { return is_plain(letter) || std::string_view("_.-").contains(letter); };
  if (!name.empty() && name.size() <= longest_name && is_plain(name[0]) && std::ranges::all_of(name, fits))
    return {};
  return bad_input("Invalid {} name ({}): up to {} of [a-zA-Z0-9][a-zA-Z0-9_.-] are allowed", kind,
                   printable(name, 80), longest_name);
}

std::string port_key(std::string_view written) {
  return written.contains('/') ? lower(written) : fmt::format("{}/tcp", written);
}

}  // namespace cofferdam::engine
