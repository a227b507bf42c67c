// The lines of /proc/PID/mountinfo.
#pragma once

#include <string>
#include <vector>

namespace cofferdam::sandbox::protocol {

struct MountLine {
  std::string target;
  bool allows_setuid = false;
  bool is_writable_disk = false;
};

std::vector<MountLine> read_mount_table(std::string_view text);

}  // namespace cofferdam::sandbox::protocol
