// What the gate asks the guest to look at and try, and what the guest saw. The guest judges nothing. The
// outcome of an attempt is its errno, or 0 if it succeeded.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/record.hpp"

namespace cofferdam::sandbox::protocol {

/// What any process may read of itself. What could not be read is empty.
struct Surroundings {
  std::map<std::string, std::string> namespaces;  ///< By the names in /proc/self/ns.
  std::map<std::string, std::string> privileges;  ///< The capability sets and NoNewPrivs.
  std::vector<std::string> identities;            ///< The device and inode of each of the probe's `paths`.
  int abstract_socket = -1;
  std::string kernel;

  void fields(Shape& shape) {
    shape.field("namespaces", namespaces);
    shape.field("privileges", privileges);
    shape.field("identities", identities);
    shape.field("kernel", kernel);
    shape.field("abstract_socket", abstract_socket);
  }
};

struct Observations {
  Surroundings surroundings;
  std::vector<std::string> inherited;  ///< The targets of the descriptors that a program would inherit.
  std::vector<int> processes;
  int own_id = 0;
  std::vector<std::string> readable_of_init;
  std::string init_command;
  int allowed_call = -1;
  std::map<std::string, int> refused_calls;
  int landlock_control = -1;
  int landlock = -1;
  int outside_socket = -1;
  int own_socket = -1;
  std::vector<std::string> writable;  ///< Among the probe's `read_only`.
  bool writable_control = false;
  bool memory_rlimit_binds = false;
  bool process_rlimit_binds = false;
  bool is_old_gvisor = false;
  std::vector<std::string> interfaces;
  std::map<std::string, int> down_links;  ///< The ARPHRD type of each interface that is down.
  bool ipv6 = true;
  int processors = 0;                    ///< On which it may run.
  int affinity = -1;                     ///< Choosing them.
  std::string cgroups;                   ///< /proc/self/cgroup.
  std::vector<std::string> disk_mounts;  ///< Those that can be written and are not in memory.
                                         /// The rest is for a probe `as_root`.
  int fifo = -1;                         ///< Making one, where it then tries to make a device.
  int device = -1;
  std::map<std::string, int> owned;        ///< For each namespace: opening the user namespace that owns it.
  std::vector<std::string> setuid_mounts;  ///< Those on which a program's setuid bit counts.

  void fields(Shape& shape) {
    shape.field("surroundings", surroundings);
    shape.field("inherited", inherited);
    shape.field("processes", processes);
    shape.field("own_id", own_id);
    shape.field("readable_of_init", readable_of_init);
    shape.field("init_command", init_command);
    shape.field("allowed_call", allowed_call);
    shape.field("refused_calls", refused_calls);
    shape.field("landlock_control", landlock_control);
    shape.field("landlock", landlock);
    shape.field("outside_socket", outside_socket);
    shape.field("own_socket", own_socket);
    shape.field("writable", writable);
    shape.field("writable_control", writable_control);
    shape.field("memory_rlimit_binds", memory_rlimit_binds);
    shape.field("process_rlimit_binds", process_rlimit_binds);
    shape.field("is_old_gvisor", is_old_gvisor);
    shape.field("interfaces", interfaces);
    shape.field("down_links", down_links);
    shape.field("ipv6", ipv6);
    shape.field("processors", processors);
    shape.field("affinity", affinity);
    shape.field("cgroups", cgroups);
    shape.field("disk_mounts", disk_mounts);
    shape.field("fifo", fifo);
    shape.field("device", device);
    shape.field("owned", owned);
    shape.field("setuid_mounts", setuid_mounts);
  }
};

/// Some bytes to send.
struct Attempt {
  std::string address;
  std::uint16_t port = 0;
  bool stream = false;
  std::string payload;
  bool await_answer = false;

  void fields(Shape& shape) {
    shape.field("address", address);
    shape.field("port", port);
    shape.field("stream", stream);
    shape.field("payload", payload);
    shape.field("await_answer", await_answer);
  }
};

/// Carried out in a child that is confined exactly as a command is.
struct Probe {
  static constexpr std::string_view verb = "probe";
  using Reply = Observations;
  std::vector<std::string> paths;
  std::vector<std::string> read_only;
  std::string abstract_socket;  ///< To connect to.
  std::vector<Attempt> attempts;
  bool as_root = false;  ///< With an image: as the most that a command can be.
  bool mounts = false;   ///< List `disk_mounts` and `setuid_mounts`.

  void fields(Shape& shape) {
    shape.field("paths", paths);
    shape.field("read_only", read_only);
    shape.field("abstract_socket", abstract_socket);
    shape.field("attempts", attempts);
    shape.field("as_root", as_root);
    shape.field("mounts", mounts);
  }
};

/// Harmless anywhere: the gate calls it on the host too, as the control.
Surroundings observe_surroundings(const Probe& probe);

}  // namespace cofferdam::sandbox::protocol
