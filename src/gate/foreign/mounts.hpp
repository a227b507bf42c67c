// The mount table of somebody else's sandbox, and which of its rows lead outside. No I/O.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cofferdam::gate {

struct MountRow {
  std::int64_t id = 0;
  std::string device;  ///< "8:1".
  std::string root;    ///< The folder of that file system which shows.
  std::string point;
  std::string type;
  std::string source;
  bool writable = false;
  bool follows_outside = false;  ///< It gets the mounts that are made under it elsewhere.

  [[nodiscard]] bool shows_the_same_as(const MountRow& other) const {
    return device == other.device && root == other.root;
  }
};

/// The text of /proc/PID/mountinfo.
std::vector<MountRow> parse_mount_table(std::string_view text);

/// The last row for "/"; null if there is none.
const MountRow* root_row(const std::vector<MountRow>& table);

/// Whether what is written there reaches something beyond the sandbox. Of a machine of its own, only what
/// is shared over a network or with a hypervisor does.
bool is_shared_with_host(const MountRow& row, const std::vector<MountRow>& table, bool is_own_machine);

}  // namespace cofferdam::gate
