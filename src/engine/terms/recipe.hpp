// A container as its client asked for it, with the image's defaults filled in. It is stored, so a field that
// is added here is sparse or defaulted.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/record.hpp"
#include "base/os/environment.hpp"
#include "fleet/launch.hpp"

namespace cofferdam::engine {

enum class MountType { bind, volume, tmpfs };
constexpr auto enum_names(MountType /*type*/) {
  return std::to_array<std::string_view>({"bind", "volume", "tmpfs"});
}

struct Mount {
  MountType type = MountType::bind;
  std::string source;  ///< A path, or a volume's name. An anonymous volume gets one when it is made.
  std::string target;
  bool writable = true;
  bool make_source = false;

  std::uint64_t size = 0;
  Variables labels;  ///< For a volume that is new.

  void fields(Shape& shape) {
    shape.field("type", type);
    shape.field("source", source);
    shape.field("target", target);
    shape.field("writable", writable);
    shape.sparse("make_source", make_source);

    shape.sparse("size", size);
  }
};

struct PortBinding {
  std::uint16_t inside = 0;
  std::string address;        ///< On loopback.
  std::uint16_t outside = 0;  ///< 0 for any that is free.

  void fields(Shape& shape) {
    shape.field("inside", inside);
    shape.field("address", address);
    shape.field("outside", outside);
  }
};

/// A container's place on one network.
struct Endpoint {
  std::vector<std::string> aliases;
  Variables links;  ///< From the names by which it knows other containers, to theirs.

  void fields(Shape& shape) {
    shape.sparse("aliases", aliases);
    shape.sparse("links", links);
  }
};

struct HealthCheck {
  std::vector<std::string> words;
  Millis interval{30'000};
  Millis timeout{30'000};
  Millis start_period{0};
  Millis start_interval{5000};
  std::int64_t retries = 3;

  void fields(Shape& shape) {
    shape.field("words", words);
    shape.field("interval", interval);
    shape.field("timeout", timeout);
    shape.field("start_period", start_period);
    shape.field("start_interval", start_interval);
    shape.field("retries", retries);
  }
};

/// 0 is no limit of its own.
struct Resources {
  std::uint64_t memory = 0;
  std::uint64_t processes = 0;
  std::uint64_t disk = 0;
  double cpus = 0;

  void fields(Shape& shape) {
    shape.sparse("memory", memory);
    shape.sparse("processes", processes);
    shape.sparse("disk", disk);
    shape.sparse("cpus", cpus);
  }
};

enum class Restart { no, always, unless_stopped, on_failure };
constexpr auto enum_names(Restart /*restart*/) {
  return std::to_array<std::string_view>({"no", "always", "unless-stopped", "on-failure"});
}

inline constexpr std::uint64_t usual_log_size = std::uint64_t{64} << 20;

struct Recipe {
  std::string image;  ///< As the client named it.
  std::vector<std::string> entrypoint;
  std::vector<std::string> arguments;
  Variables variables;  ///< Beside the image's.
  std::string user;
  std::vector<std::string> groups;
  std::string directory;
  std::string hostname;
  Variables hosts;
  Variables labels;
  bool terminal = false;
  fleet::TerminalSize terminal_size;
  bool open_input = false;
  bool input_once = false;  ///< Its input ends with that of the first client to attach.
  int stop_signal = 0;
  std::optional<std::int64_t> stop_seconds;
  std::optional<HealthCheck> health;
  std::vector<Mount> mounts;
  std::vector<std::string> volumes_from;
  std::set<std::string> exposed;  ///< Such as "80/tcp".
  std::vector<PortBinding> ports;
  std::map<std::string, Endpoint> networks;  ///< By name, once the container is made.
  Resources resources;
  Restart restart = Restart::no;
  std::int64_t most_restarts = 0;
  std::uint64_t log_size = usual_log_size;  ///< 0 keeps none.
  bool auto_remove = false;
  bool read_only = false;
  bool setuid = true;
  bool gvisor = false;               ///< It asked for the runtime `runsc`, and gets it from any engine.
  bool is_reaper = false;            ///< Testcontainers', which may remove what they have labelled.
  std::vector<std::string> dropped;  ///< What it asked for and goes without.
  Json shown_config;                 ///< `Config` and `HostConfig`, for `inspect`.
  Json shown_host_config;

  [[nodiscard]] std::vector<std::string> words() const {
    std::vector<std::string> all = entrypoint;
    all.insert(all.end(), arguments.begin(), arguments.end());
    return all;
  }

  void fields(Shape& shape) {
    shape.field("image", image);
    shape.sparse("entrypoint", entrypoint);
    shape.sparse("arguments", arguments);
    shape.sparse("variables", variables);
    shape.sparse("user", user);
    shape.sparse("groups", groups);
    shape.sparse("directory", directory);
    shape.sparse("hostname", hostname);
    shape.sparse("hosts", hosts);
    shape.sparse("labels", labels);
    shape.sparse("terminal", terminal);
    shape.field("terminal_size", terminal_size);
    shape.sparse("open_input", open_input);
    shape.sparse("input_once", input_once);
    shape.field("stop_signal", stop_signal);
    shape.field("stop_seconds", stop_seconds);
    shape.field("health", health);
    shape.field("mounts", mounts);
    shape.sparse("exposed", exposed);
    shape.field("ports", ports);
    shape.field("networks", networks);
    shape.field("resources", resources);
    shape.field("restart", restart);
    shape.sparse("most_restarts", most_restarts);
    shape.field("log_size", log_size);
    shape.sparse("auto_remove", auto_remove);
    shape.sparse("read_only", read_only);
    shape.field("setuid", setuid);
    shape.sparse("gvisor", gvisor);
    shape.sparse("is_reaper", is_reaper);
    shape.sparse("dropped", dropped);
    shape.field("shown_config", shown_config);
    shape.field("shown_host_config", shown_host_config);
  }
};

}  // namespace cofferdam::engine
