#include "engine/api/views.hpp"

#include "config/sections/sandbox_section.hpp"
#include "engine/api/call.hpp"

namespace cofferdam::engine {
namespace {

std::string show_moment(const std::optional<Time>& time) {
  return time ? format_time(*time) : "0001-01-01T00:00:00Z";
}

std::string show_age(Time since) {
  const auto seconds =
      static_cast<std::size_t>(std::max<std::int64_t>(to_seconds(now()) - to_seconds(since), 0));
  if (seconds == 0) return "Less than a second";
  if (seconds < 60) return counted(seconds, "second");
  if (seconds < 3600) return counted(seconds / 60, "minute");
  return seconds < 48 * 3600 ? counted(seconds / 3600, "hour") : counted(seconds / 86400, "day");
}

std::string show_status(const Particulars& container) {
  if (container.phase == Phase::created) return "Created";
  if (container.finished) {
    return fmt::format("{} ({}) {} ago", container.phase == Phase::restarting ? "Restarting" : "Exited",
                       container.exit_code, show_age(*container.finished));
  }
  const std::string& health = container.health.status;
  const std::string remark = container.phase == Phase::paused ? "Paused"
                             : health == "starting"           ? "health: starting"
                                                              : health;
  return "Up " + show_age(container.started.value_or(container.created)) +
         (remark.empty() ? "" : " (" + remark + ")");
}

Json show_state(const Particulars& container) {
  Json state = Json::object({{"Status", encode(container.phase)},
                             {"Running", container.is_active()},
                             {"Paused", container.phase == Phase::paused},
                             {"Restarting", container.phase == Phase::restarting},
                             {"OOMKilled", container.limit == "memory"},
                             {"Dead", false},
                             {"Pid", 0},
                             {"ExitCode", container.exit_code},
                             {"Error", container.error},
                             {"StartedAt", show_moment(container.started)},
                             {"FinishedAt", show_moment(container.finished)}});
  if (container.health.status.empty()) return state;
  Json trials = Json::array();
  for (const HealthTrial& trial : container.health.trials) {
    trials.push(Json::object({{"Start", format_time(trial.start)},
                              {"End", format_time(trial.end)},
                              {"ExitCode", trial.exit_code},
                              {"Output", trial.output}}));
  }
  return state.set("Health", Json::object({{"Status", container.health.status},
                                           {"FailingStreak", container.health.failures},
                                           {"Log", trials}}));
}

Json show_mounts(const Particulars& container) {
  Json mounts = Json::array();
  for (const Mount& mount : container.recipe.mounts) {
    if (mount.type == MountType::tmpfs) continue;
    Json shown = Json::object({{"Type", encode(mount.type)},
                               {"Source", mount.type == MountType::bind ? mount.source : ""},
                               {"Destination", mount.target},
                               {"Mode", mount.writable ? "rw" : "ro"},
                               {"RW", mount.writable},
                               {"Propagation", ""}});
    if (mount.type == MountType::volume) shown.set("Name", mount.source).set("Driver", "local");
    mounts.push(std::move(shown));
  }
  return mounts;
}

Json show_networks(const Inventory& engine, const Particulars& container) {
  Json networks = Json::object();
  for (const auto& [name, endpoint] : container.recipe.networks) {
    const bool is_reachable = container.is_active() && name != "none";
    networks.set(name,
                 Json::object({{"NetworkID", engine.networks.find(name).value_or(Network{{.id = ""}}).id},
                               {"EndpointID", is_reachable ? container.id : ""},
                               {"Aliases", endpoint.aliases},
                               {"IPAddress", is_reachable ? container.address : ""},
                               {"IPPrefixLen", is_reachable ? 16 : 0},
                               {"Gateway", is_reachable ? broker::peers::gateway_address : ""},
                               {"MacAddress", ""}}));
  }
  return networks;
}

Json show_port_table(const Particulars& container) {
  Json ports = Json::object();
  if (!container.is_active()) return ports;
  for (const std::string& key : container.recipe.exposed) {
    Json bindings;
    for (const PortBinding& port : container.bound) {
      if (key == fmt::format("{}/tcp", port.inside))
        bindings.push(Json::object({{"HostIp", port.address}, {"HostPort", std::to_string(port.outside)}}));
    }
    ports.set(key, std::move(bindings));
  }
  return ports;
}

}  // namespace

Json show_in_full(const Inventory& engine, const Particulars& container) {
  const Recipe& recipe = container.recipe;
  const std::vector<std::string> words = recipe.words();
  Json config = recipe.shown_config;
  Json host = recipe.shown_host_config;
  // Clients read these without looking whether they are there.
  if (!host["LogConfig"]["Type"].is_string() || host["LogConfig"]["Type"].text().empty())
    host.set("LogConfig", Json::object({{"Type", "json-file"}, {"Config", Json::object()}}));
  if (host["PortBindings"].is_null()) host.set("PortBindings", Json::object());
  if (engine.setting.config.sandbox->image.gvisor) host.set("Runtime", "runsc");
  const Json networks = show_networks(engine, container);
  return Json::object(
      {{"Id", container.id},
       {"Name", "/" + container.name},
       {"Created", format_time(container.created)},
       {"Path", words[0]},
       {"Args", std::vector(words.begin() + 1, words.end())},
       {"State", show_state(container)},
       {"Image", container.image_id},
       {"RestartCount", container.restarts},
       {"Driver", "overlay"},
       {"Platform", "linux"},
       {"Config", config.set("Hostname", recipe.hostname)},
       {"HostConfig", host},
       {"Mounts", show_mounts(container)},
       {"NetworkSettings", Json::object({{"Ports", show_port_table(container)},
                                         {"Networks", networks},
                                         {"IPAddress", networks["bridge"]["IPAddress"].text()}})},
       {"Cofferdam", Json::object({{"Run", container.run}, {"Dropped", recipe.dropped}})}});
}

Json show_in_list(const Inventory& engine, const Particulars& container) {
  Json ports = Json::array();
  for (const PortBinding& port : container.bound)
    ports.push(Json::object(
        {{"IP", port.address}, {"PrivatePort", port.inside}, {"PublicPort", port.outside}, {"Type", "tcp"}}));
  return Json::object(
      {{"Id", container.id},
       {"Names", Json::array({"/" + container.name})},
       {"Image", container.recipe.image},
       {"ImageID", container.image_id},
       {"Command", join(container.recipe.words(), " ")},
       {"Created", to_seconds(container.created)},
       {"State", encode(container.phase)},
       {"Status", show_status(container)},
       {"Ports", ports},
       {"Labels", encode(container.recipe.labels)},
       {"Mounts", show_mounts(container)},
       {"HostConfig", Json::object({{"NetworkMode", container.recipe.shown_host_config["NetworkMode"]}})},
       {"NetworkSettings", Json::object({{"Networks", show_networks(engine, container)}})}});
}

}  // namespace cofferdam::engine
