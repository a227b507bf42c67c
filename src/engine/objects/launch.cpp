#include "engine/objects/launch.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <algorithm>
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "config/sections/engine_section.hpp"
#include "config/sections/sandbox_section.hpp"

namespace cofferdam::engine {
namespace {

constexpr std::uint32_t usual_runs_on_host = 256;
constexpr std::uint32_t usual_runs_inside = 16;

/// The real path of a bind's source, if it lies in a folder of [files].
Result<std::string> allowed_source(const Setting& setting, const Mount& mount) {
  // A part that does not exist yet cannot be a symlink.
  std::string existing = mount.source;
  while (!exists(existing)) existing = parent_path(existing);
  std::string real =
      normalise_path(real_path(existing).value_or("/") + "/" + relative_path(mount.source, existing));
  const config::SandboxSection& files = *setting.config.sandbox;
  const auto holds = [&](const std::string& folder) {
    return is_within(real, real_path(folder).value_or(folder));
  };
  if (std::ranges::none_of(files.write, holds) &&
      (mount.writable || std::ranges::none_of(files.read, holds))) {
    return refuse("Cofferdam refuses to bind {}: to allow it, add its folder to `{}` in [files]",
                  printable(mount.source), mount.writable ? "write" : "read");
  }
  if (!exists(real) && (!mount.make_source || std::ranges::none_of(files.write, holds)))
    return bad_input("bind source path does not exist: {}", printable(mount.source));
  return real;
}

/// A running container could put a symlink on the way, so none is followed.
Status make_source_folder(const std::string& path) {
  if (!exists(parent_path(path))) TRY(make_source_folder(parent_path(path)));
  const Fd root = TRY(open_file("/", O_PATH));
  const Fd parent =
      TRY(open_beneath(root.get(), relative_path(parent_path(path), "/"), O_PATH | O_DIRECTORY));
  if (mkdirat(parent.get(), file_name(path).c_str(), 0755) != 0 && errno != EEXIST)
    return fail_errno("cannot make {}", printable(path));
  return {};
}

Json ceiling_document(const Setting& setting, bool has_routes) {
  Json document = setting.config.document;
  document.erase("engine");
  if (!has_routes) document.erase("route");
  const auto take_out = [&](std::string_view table, std::initializer_list<std::string_view> keys) {
    for (const std::string_view key : keys) {
      if (Json* found = document.find(table)) found->erase(key);
    }
  };
  take_out("files", {"read", "write", "programs", "cache"});
  take_out("network", {"publish"});
  take_out("workspace", {"name"});
  take_out("sandbox", {"image", "user", "workdir", "hostname", "hosts", "mount"});
  return document;
}

fleet::Launch ceiling_launch(const Setting& setting, bool has_routes) {
  const config::Config& config = setting.config;
  fleet::Launch launch{.document = ceiling_document(setting, has_routes),
                       .folder = config.folder,
                       .config_path = config.path,
                       .referenced = config.referenced,
                       .approved = config.approved,
                       .owner = setting.account().owner};
  launch.tags = setting.tags;
  launch.briefing = {.common_config = launch.document, .front_started = setting.started};
  return launch;
}

void join_switchboard(Facilities& facilities, Berth& berth, run::Container container, Station station,
                      std::vector<Fd> lent) {
  const Setting& setting = facilities.setting;
  container.borrows_routes = station.borrows_routes;
  berth.place = facilities.switchboard->reserve(std::move(station), std::move(lent));
  container.switchboard = facilities.switchboard->path();
  container.ticket = berth.place->ticket;
  container.writable_by_others = setting.config.sandbox->write;
  if (setting.parent) container.parent = setting.parent->commission().parent;
  if (container.borrows_routes) container.trust_files = setting.parent->commission().trust_files;
  berth.launch.container = std::move(container);
}

void set_limits(const Resources& resources, Json& document) {
  Json limits = document["limits"];
  if (resources.memory > 0) limits.set("memory", resources.memory);
  if (resources.processes > 0) limits.set("processes", resources.processes);
  if (resources.disk > 0) limits.set("disk", resources.disk);
  if (resources.cpus > 0) limits.set("cpus", resources.cpus);
  if (!limits.is_null()) document.set("limits", std::move(limits));
}

Json sandbox_table(const StoredContainer& container, Json table) {
  const Recipe& recipe = container.recipe;
  Variables hosts = recipe.hosts;
  hosts.try_emplace(recipe.hostname, container.address);
  std::string user = recipe.user.empty() ? "0" : recipe.user;
  if (!recipe.groups.empty()) user += (user.contains(':') ? ":" : "::") + join(recipe.groups, ",");
  table.set("image", container.image_id)
      .set("user", user)
      .set("hostname", recipe.hostname)
      .set("hosts", encode(hosts));
  table.set("workdir", recipe.directory.empty() ? "/" : recipe.directory);
  if (recipe.gvisor) table.set("backend", "gvisor");
  // gVisor honours no setuid bit, and refuses a config that insists on it.
  const bool setuid = table["sudo"].is_null() ? table["backend"].text() != "gvisor" : table["sudo"].is_true();
  table.set("sudo", recipe.setuid && setuid);
  if (recipe.read_only) table.set("read_only", true);
  return table;
}

Result<Berth> berth_for(Facilities& facilities, const StoredContainer& container, bool files_only) {
  const Setting& setting = facilities.setting;
  const Recipe& recipe = container.recipe;
  // The ceiling may be lower than when the container was made.
  TRY(admit(setting, recipe));
  const bool has_routes = !files_only && has_way_out(facilities, recipe.networks);
  Berth berth{ceiling_launch(setting, has_routes)};
  berth.launch.name = container.kept_as().text();
  berth.launch.tags.job = container.name;
  if (!recipe.labels.empty()) berth.launch.tags.metadata = encode(recipe.labels);

  Station station = station_of(container);
  station.borrows_routes = has_routes && setting.parent;
  if (files_only) station.networks.clear();
  run::Container described{
      .description = {container.id, container.name, recipe.image, container.address, {}, recipe.dropped}};
  for (const auto& [network, endpoint] : station.networks) described.description.networks.push_back(network);
  for (const PortBinding& port : recipe.ports) {
    if (!files_only) described.published.push_back(port.inside);
  }

  Json mounts = Json::array();
  std::vector<Fd> lent;
  for (const Mount& mount : recipe.mounts) {
    Json entry = Json::object({{"target", mount.target}});
    if (mount.type == MountType::bind && setting.parent) {
      lent.push_back(TRY(
          setting.parent->ask_for(run::engine_link::Lend{mount.source, mount.writable, mount.make_source})));
      described.lent.push_back({mount.target, mount.writable});
      continue;
    }
    if (mount.type == MountType::bind) {
      const std::string source = TRY(allowed_source(setting, mount));
      if (!exists(source)) TRY(make_source_folder(source));
      entry.set("source", source).set("writable", mount.writable);
    } else if (mount.type == MountType::volume) {
      entry.set("volume", TRY(facilities.volumes.find(mount.source)).kept_as().text())
          .set("writable", mount.writable);
    } else if (mount.size > 0) {
      entry.set("size", mount.size);
    }
    mounts.push(std::move(entry));
  }

  Json& document = berth.launch.document;
  document.set("sandbox", sandbox_table(container, document["sandbox"]).set("mount", std::move(mounts)));
  if (files_only) {
    join_switchboard(facilities, berth, std::move(described), std::move(station), std::move(lent));
    return berth;
  }
  set_limits(recipe.resources, document);
  // The gate looks for credentials in these. A sandbox has none to give, and its placeholders look like some.
  if (!setting.parent && !recipe.variables.empty()) {
    Json env = document["env"];
    Json given = env["set"];
    for (const auto& [name, value] : recipe.variables) given.set(name, value);
    document.set("env", env.set("set", std::move(given)));
  }
  join_switchboard(facilities, berth, std::move(described), std::move(station), std::move(lent));
  return berth;
}

}  // namespace

Status admit(const Setting& setting, const Recipe& recipe) {
  const sandbox::Limits& most = setting.config.sandbox->limits;
  const Resources& asked = recipe.resources;
  const auto within = [](auto amount, const auto& ceiling, std::string_view key) {
    return !ceiling || amount <= *ceiling
               ? Status()
               : refuse("Cofferdam refuses a container with more than `{}` in [limits] allows", key);
  };
  TRY(within(asked.memory, most.memory, "memory"));
  TRY(within(asked.processes, most.processes, "processes"));
  TRY(within(asked.disk, most.disk, "disk"));
  TRY(within(asked.cpus, most.cpus, "cpus"));
  for (const Mount& mount : recipe.mounts) {
    if (mount.type == MountType::bind && !setting.parent) TRY(allowed_source(setting, mount));
  }
  return {};
}

bool has_way_out(const Facilities& facilities, const std::map<std::string, Endpoint>& networks) {
  return std::ranges::any_of(networks, [&](const auto& entry) {
    const Result<Network> network = facilities.networks.find(entry.first);
    return network && !network->internal;
  });
}

Station station_of(const StoredContainer& container) {
  return {container.name,
          container.address,
          {container.id.substr(0, 12), container.recipe.hostname},
          container.recipe.networks};
}

Berth berth_for_build(Facilities& facilities, bool has_routes) {
  Berth berth{ceiling_launch(facilities.setting, has_routes)};
  if (!facilities.setting.parent) return berth;
  // No container has this address, and a step has no peers.
  const Station station{.name = "build", .address = "198.19.255.254", .borrows_routes = has_routes};
  join_switchboard(facilities, berth, {.description = {.name = station.name, .address = station.address}},
                   station, {});
  return berth;
}

Result<std::unique_ptr<ContainerRun>> ContainerRun::open(Facilities& facilities,
                                                         const StoredContainer& container, bool files_only) {
  const Setting& setting = facilities.setting;
  const std::uint32_t configured = setting.config.engine->containers;
  const std::uint32_t most = configured > 0   ? configured
                             : setting.parent ? usual_runs_inside
                                              : usual_runs_on_host;
  const std::uint32_t count = ++facilities.runs;
  auto run = std::make_unique<ContainerRun>(facilities);
  if (count > most)
    return refuse("Cofferdam refuses to run more than {} containers at once; raise `containers` in [engine]",
                  most);
  if (facilities.is_closing) return fail("the engine is stopping");
  if (setting.parent) TRY(setting.parent->ask(run::engine_link::Taint()));
  Berth berth = TRY(berth_for(facilities, container, files_only));
  run->place = std::move(berth.place);
  run->holder = TRY(fleet::Holder::start(berth.launch, setting.host));
  if (!run->holder->refusal().empty())
    return refuse("Cofferdam did not start the container: {}", run->holder->refusal());
  return run;
}

std::string ContainerRun::close(int exit_code) {
  std::string undone = holder ? holder->close(exit_code).error : "";
  if (is_counted_.exchange(false)) --facilities_.runs;
  return undone;
}

}  // namespace cofferdam::engine
