// A container's `HostConfig`, but for its mounts and networks.
#include <algorithm>
#include <array>

#include "base/text/text.hpp"
#include "engine/terms/requests.hpp"
#include "net/sockets.hpp"

namespace cofferdam::engine {
namespace {

/// What root has over the container's own files and processes.
constexpr auto held_capabilities =
    std::to_array<std::string_view>({"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID",
                                     "SETPCAP", "SETFCAP", "SYS_CHROOT", "NET_BIND_SERVICE"});
constexpr std::size_t most_published_ports = 256;

bool is_held(const std::string& capability) {
  return std::ranges::count(held_capabilities, capability) > 0;
}

void read_privileges(Wire& host, const config::EngineSection& section, Recipe& recipe) {
  host.allow_only("Privileged", {}, "it would lift the sandbox");
  for (const char* key : {"PidMode", "UTSMode", "UsernsMode", "IpcMode", "CgroupnsMode"})
    host.allow_only(key, {"private", "shareable"}, "each container has namespaces of its own");
  for (const char* key : {"Devices", "DeviceRequests", "DeviceCgroupRules"})
    host.allow_only(key, {}, "a container gets none of the host's devices");
  host.allow_only("Runtime", {"runc", "runsc", "cofferdam"}, "every container is a gated run");
  recipe.gvisor = host.value("Runtime").text() == "runsc";
  host.allow_only("Isolation", {"default"}, "every container is a gated run");

  for (const std::string& written : host.texts("SecurityOpt")) {
    const std::string option = replace_all(written, ":", "=");
    if (option == "no-new-privileges" || option == "no-new-privileges=true") {
      recipe.setuid = false;
    } else if (option != "no-new-privileges=false" && option != "label=disable" &&
               option != "apparmor=unconfined") {
      host.decline("SecurityOpt", fmt::format("the sandbox's filters are fixed, and it asks for {}",
                                              printable(written, 60)));
    }
  }
  for (const std::string& written : host.texts("CapAdd")) {
    const std::string name = config::capability_name(written);
    if (std::ranges::count(section.drop_capabilities, name) > 0) {
      recipe.dropped.push_back("CapAdd " + name);
    } else if (!is_held(name)) {
      host.reading().keep(
          refuse("Cofferdam refuses the capability {0}: a container cannot change its "
                 "sandbox. To go on without it, add \"{0}\" to `drop_capabilities` in [engine]",
                 printable(name, 40)));
    }
  }
  const std::string user = recipe.user.substr(0, recipe.user.find(':'));
  const bool can_be_root = recipe.setuid || user.empty() || user == "root" || parse_int(user) == 0;
  for (const std::string& written : host.texts("CapDrop")) {
    const std::string name = config::capability_name(written);
    if (can_be_root && (name == "ALL" || is_held(name))) {
      host.decline("CapDrop",
                   "root inside keeps its rights over the container's own files; name another user, "
                   "with no-new-privileges");
    }
  }
}

void read_resources(Wire& host, Resources& resources) {
  const auto amount = [&](std::string_view key) {
    return static_cast<std::uint64_t>(std::max<std::int64_t>(host.integer(key), 0));
  };
  resources.memory = amount("Memory");
  resources.processes = amount("PidsLimit");
  resources.cpus = static_cast<double>(amount("NanoCpus")) / 1e9;
  const std::uint64_t period = amount("CpuPeriod");
  if (const std::uint64_t quota = amount("CpuQuota"); quota > 0)
    resources.cpus = static_cast<double>(quota) / static_cast<double>(period > 0 ? period : 100'000);
  for (const auto& [name, value] : host.table("StorageOpt")) {
    const Result<std::uint64_t> size = parse_size(value);
    if (name != "size" || !size) host.reject("StorageOpt", "takes only `size`, such as 10G");
    resources.disk = size.value_or(0);
  }
  // A limit on memory leaves no swap, which is within any allowance. The others are hints to the scheduler.
  host.pass_over({"MemorySwap", "MemorySwappiness", "MemoryReservation", "CpuShares"});
}

void read_ports(Wire& host, Recipe& recipe) {
  const auto port_number = [&](std::string_view text) {
    const std::int64_t number = text.empty() ? 0 : parse_int(text).value_or(-1);
    if (number < 0 || number > 0xffff)
      host.reject("PortBindings", fmt::format("has {}, which is not one port", printable(text, 40)));
    return static_cast<std::uint16_t>(number);
  };
  std::set<std::string> bound;
  for (const auto& [written, bindings] : host.entries("PortBindings")) {
    const std::string key = port_key(written);
    if (!key.ends_with("/tcp")) {
      host.reading().keep(refuse("Cofferdam refuses to publish {}: only TCP is relayed", printable(key, 40)));
    }
    for (const Json& binding : bindings.items()) {
      Wire wire(binding, host.reading());
      // Every address is narrowed to loopback, and `inspect` says so.
      std::string address = wire.text("HostIp");
      if (address.empty() || address == "0.0.0.0") address = "127.0.0.1";
      if (address == "::") address = "::1";
      if (const auto parsed = net::SocketAddress::numeric(address, 0); !parsed || !parsed->is_loopback()) {
        host.reading().keep(
            refuse("Cofferdam refuses to publish a port on {}: only on loopback", printable(address, 60)));
      }
      recipe.ports.push_back({port_number(split(key, '/')[0]), address, port_number(wire.text("HostPort"))});
      recipe.exposed.insert(key);
      bound.insert(key);
    }
  }
  if (host.flag("PublishAllPorts")) {
    for (const std::string& key : recipe.exposed) {
      if (key.ends_with("/tcp") && !bound.contains(key))
        recipe.ports.push_back({port_number(split(key, '/')[0]), "127.0.0.1"});
    }
  }
  if (recipe.ports.size() > most_published_ports)
    host.reject("PortBindings", fmt::format("may publish at most {} ports", most_published_ports));
}

void read_hosts(Wire& host, Recipe& recipe) {
  for (const char* key : {"Dns", "DnsOptions", "DnsSearch"})
    host.allow_only(key, {}, "the broker is a container's only name server");
  for (const std::string& entry : host.texts("ExtraHosts")) {
    const std::size_t colon = std::min(entry.find_first_of(":="), entry.size());
    const std::string address = entry.substr(std::min(colon + 1, entry.size()));
    if (address == "host-gateway") {
      host.decline("ExtraHosts", "a container reaches the host only by a [[route]]");
    } else if (net::SocketAddress::numeric(address, 0)) {
      recipe.hosts[entry.substr(0, colon)] = address;
    } else {
      host.reject("ExtraHosts", fmt::format("has {}, which is not NAME:ADDRESS", printable(entry, 80)));
    }
  }
}

void read_lifetime(Wire& host, Recipe& recipe) {
  recipe.auto_remove = host.flag("AutoRemove");
  Wire policy(host.value("RestartPolicy"), host.reading());
  recipe.most_restarts = policy.integer("MaximumRetryCount");
  if (const std::string name = policy.text("Name"); !name.empty()) {
    const Result<Restart> restart = decode<Restart>(name);
    if (!restart) host.reject("RestartPolicy", "is unknown: " + restart.error().message);
    recipe.restart = restart.value_or(Restart::no);
  }
  if (recipe.auto_remove && recipe.restart != Restart::no)
    host.reject("AutoRemove", "cannot go with a `RestartPolicy`");
}

void read_logging(Wire& host, Recipe& recipe) {
  Wire logging(host.value("LogConfig"), host.reading());
  const std::string driver = logging.text("Type");
  Variables options = logging.table("Config");
  if (const auto size = options.extract("max-size")) {
    const auto files = options.find("max-file");
    const std::int64_t count = files == options.end() ? 1 : parse_int(files->second).value_or(0);
    const std::uint64_t each = parse_size(size.mapped()).value_or(0);
    if (each == 0 || each > usual_log_size << 10 || count < 1 || count > 1000)
      host.reject("LogConfig", "has a bad max-size or max-file");
    recipe.log_size = std::min(each * static_cast<std::uint64_t>(count), 16 * usual_log_size);
  }
  options.erase("max-file");
  if (driver == "none") {
    recipe.log_size = 0;
  } else if (!options.empty() || (!driver.empty() && driver != "json-file" && driver != "local")) {
    host.decline("LogConfig", "logs are kept in a file, with max-size and max-file, or not at all");
  }
}

}  // namespace

void read_host_config(Wire& host, const config::EngineSection& section, Recipe& recipe) {
  // Every container has an init.
  host.pass_over({"ContainerIDFile", "Annotations", "Init"});
  read_privileges(host, section, recipe);
  read_resources(host, recipe.resources);
  read_ports(host, recipe);
  read_hosts(host, recipe);
  read_lifetime(host, recipe);
  read_logging(host, recipe);
  read_mounts(host, recipe);
  recipe.terminal_size = read_terminal_size(host);
  recipe.groups = host.texts("GroupAdd");
  recipe.read_only = host.flag("ReadonlyRootfs");
}

}  // namespace cofferdam::engine
