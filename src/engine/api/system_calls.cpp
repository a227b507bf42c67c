// What the engine says of itself, and its events.
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <algorithm>
#include "config/sections/sandbox_section.hpp"
#include "engine/api/call.hpp"

namespace cofferdam::engine {
namespace {

/// The release of Docker that brought `api_version`. Clients compare it with what they need.
constexpr const char* docker_release = "25.0.0";

Status answer_ping(Call& call) {
  net::HttpResponse response = net::HttpResponse::content(200, "text/plain; charset=utf-8", "OK");
  // The version of the builder keeps clients from trying BuildKit.
  response.headers.set("Api-Version", api_version)
      .set("Ostype", "linux")
      .set("Docker-Experimental", "false")
      .set("Builder-Version", "1")
      .set("Swarm", "inactive");
  return call.responder.send(response);
}

Status show_version(Call& call) {
  utsname machine{};
  uname(&machine);
  Json details = Json::object({{"ApiVersion", api_version},
                               {"MinAPIVersion", oldest_api_version},
                               {"Os", "linux"},
                               {"Arch", machine_architecture()},
                               {"KernelVersion", std::string(machine.release)}});
  const Json components =
      Json::array({Json::object({{"Name", "Engine"}, {"Version", docker_release}, {"Details", details}}),
                   Json::object({{"Name", "Cofferdam"}, {"Version", version()}})});
  return call.send(details.set("Version", docker_release)
                       .set("Platform", Json::object({{"Name", "Cofferdam"}}))
                       .set("Components", components));
}

Status show_info(Call& call) {
  utsname machine{};
  uname(&machine);
  struct sysinfo amounts{};
  sysinfo(&amounts);
  const auto containers = call.engine.containers();
  const bool gvisor = call.engine.setting.config.sandbox->image.gvisor;
  const auto in_phase = [&](Phase phase) {
    return std::ranges::count(containers, phase, [](const auto& container) {
      return container->peek([](const Particulars& now) { return now.phase; });
    });
  };
  return call.send(
      Json::object({{"ID", call.engine.networks.find("bridge").value_or(Network()).id},
                    {"Name", "cofferdam"},
                    {"ServerVersion", docker_release},
                    {"OperatingSystem", fmt::format("Cofferdam {}", version())},
                    {"OSType", "linux"},
                    {"Architecture", std::string(machine.machine)},
                    {"KernelVersion", std::string(machine.release)},
                    {"NCPU", get_nprocs()},
                    {"MemTotal", amounts.totalram * amounts.mem_unit},
                    {"Containers", containers.size()},
                    {"ContainersRunning", in_phase(Phase::running)},
                    {"ContainersPaused", in_phase(Phase::paused)},
                    {"ContainersStopped", in_phase(Phase::created) + in_phase(Phase::exited)},
                    {"Images", TRY(call.engine.images.list()).size()},
                    {"Driver", "overlay"},
                    {"LoggingDriver", "json-file"},
                    {"MemoryLimit", true},
                    {"SwapLimit", true},
                    {"PidsLimit", !gvisor},
                    {"IndexServerAddress", "https://index.docker.io/v1/"},
                    {"Labels", Json::array()},
                    {"DefaultRuntime", gvisor ? "runsc" : "cofferdam"},
                    {"Runtimes", Json::object({{"cofferdam", Json::object()}, {"runsc", Json::object()}})},
                    {"SecurityOptions", Json::array({"name=seccomp,profile=builtin", "name=rootless"})},
                    {"Plugins", Json::object({{"Volume", Json::array({"local"})},
                                              {"Network", Json::array({"bridge", "null"})},
                                              {"Log", Json::array({"json-file"})}})},
                    {"Swarm", Json::object({{"LocalNodeState", "inactive"}})},
                    {"SystemTime", format_time(now())}}));
}

bool passes_event_filters(const FeedItem& item, const Filters& filters) {
  const auto attribute = [&](const char* key) {
    return item.attributes.contains(key) ? item.attributes.at(key) : "";
  };
  const auto is_about = [&](const char* type) {
    return filters.any(type, [&](const std::string& wanted) {
      return (item.type == type && (item.id.starts_with(wanted) || attribute("name") == wanted)) ||
             attribute(type) == wanted;
    });
  };
  return filters.is("type", item.type) &&
         (filters.is("event", item.action) ||
          filters.is("event", item.action.substr(0, item.action.find(':')))) &&
         is_about("container") && is_about("image") && is_about("network") && is_about("volume") &&
         filters.passes_labels(item.attributes);
}

Json show_event(const FeedItem& item) {
  Json event =
      Json::object({{"Type", item.type},
                    {"Action", item.action},
                    {"Actor", Json::object({{"ID", item.id}, {"Attributes", encode(item.attributes)}})},
                    {"scope", "local"},
                    {"time", to_seconds(item.time)},
                    {"timeNano", to_millis(item.time) * 1'000'000}});
  if (item.type == "container")
    event.set("status", item.action).set("id", item.id).set("from", item.attributes.at("image"));
  return event;
}

Status follow_events(Call& call) {
  const Filters filters = TRY(call.filters({"type", "event", "container", "image", "network", "volume"}));
  const Time until = call.query("until").empty() ? Time::max() : TRY(parse_moment(call.query("until")));
  Bell::Listener news(call.engine.feed.bell);
  std::uint64_t next = 0;
  Time since;
  if (call.query("since").empty()) {
    call.engine.feed.read(next);
  } else {
    since = TRY(parse_moment(call.query("since")));
  }
  TRY(call.begin("application/json"));
  do {
    for (const FeedItem& item : call.engine.feed.read(next)) {
      if (item.time >= since && item.time <= until && passes_event_filters(item, filters))
        TRY(call.responder.write(show_event(item).dump() + "\n"));
    }
  } while (news.wait(call.responder.fd(), POLLRDHUP, until - now()));
  return {};
}

}  // namespace

std::span<const Operation> system_operations() {
  static constexpr Operation table[] = {
      {"GET", "/_ping", answer_ping, true},    {"HEAD", "/_ping", answer_ping, true},
      {"GET", "/version", show_version, true}, {"GET", "/info", show_info, true},
      {"GET", "/events", follow_events},
  };
  return table;
}

}  // namespace cofferdam::engine
