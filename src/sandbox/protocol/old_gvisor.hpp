// How the guest knows Debian 12's gVisor, whose faults gvisor/preload/main.cpp mends.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <cerrno>

namespace cofferdam::sandbox::protocol {

inline constexpr const char* preload_library = "/run/.cofferdam/preload.so";

inline bool is_old_gvisor() {
  struct stat status{};
  return fstatat(AT_FDCWD, "/", &status, AT_NO_AUTOMOUNT) != 0 && errno == EINVAL;
}

}  // namespace cofferdam::sandbox::protocol
