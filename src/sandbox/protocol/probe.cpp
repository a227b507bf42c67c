#include "sandbox/protocol/probe.hpp"

#include <fcntl.h>

#include <sys/prctl.h>
#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "sandbox/protocol/sockets.hpp"

namespace cofferdam::sandbox::protocol {

Surroundings observe_surroundings(const Probe& probe) {
  const Status reached = connect_unix(probe.abstract_socket);
  Surroundings seen{.abstract_socket = reached ? 0 : reached.error().code};
  for (const char* name : {"user", "mnt", "pid", "ipc", "uts", "cgroup", "net"})
    seen.namespaces[name] = read_link(AT_FDCWD, fmt::format("/proc/self/ns/{}", name)).value_or("");
  const std::string status = read_file("/proc/self/status").value_or("");
  for (const std::string_view line : split(status, '\n')) {
    const std::size_t colon = line.find(':');
    if (line.starts_with("Cap") || line.starts_with("NoNewPrivs"))
      seen.privileges.emplace(line.substr(0, colon), trim(line.substr(colon + 1)));
  }
  // gVisor's file has neither. It has no ambient set.
  seen.privileges.emplace("NoNewPrivs", std::to_string(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)));
  if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, 0, 0, 0) < 0) seen.privileges.emplace("CapAmb", "0");
  seen.kernel = read_file("/proc/version").value_or("");
  for (const std::string& path : probe.paths) {
    struct stat file{};
    const bool found = stat(path.c_str(), &file) == 0;
    seen.identities.push_back(found ? fmt::format("{}:{}", file.st_dev, file.st_ino) : "");
  }
  return seen;
}

}  // namespace cofferdam::sandbox::protocol
