// Which ids of the host's an image's users get: the caller's own, and the caller's subordinate ones.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::sandbox {

/// The capabilities of root inside, which are Docker's. They count only in the commands' own user namespace,
/// which owns no other, so they give power over the image's files and users and nothing else.
inline constexpr std::uint64_t capabilities_inside = 0xa80425fb;

/// The ids that the caller may hand out. Both counts are 0 if there are none, and `lack` then says why.
struct SubordinateIds {
  IdRange users;
  IdRange groups;
  std::string lack;

  /// `name` is the caller's.
  static SubordinateIds of_user(const std::string& name);
  /// The caller is `user` and `group` inside, and the subordinate ids are the others, from 0 up.
  [[nodiscard]] IdMap map(std::uint32_t user = 0, std::uint32_t group = 0) const;
};

/// The largest range that the text of /etc/subuid or /etc/subgid gives to a user.
std::optional<IdRange> find_subordinate_range(std::string_view text, std::string_view name, uid_t user);

/// Gives `map` to the new user namespace of the process `pid`, from outside it.
Status apply_id_map(pid_t pid, const IdMap& map);
/// For a user namespace beneath one that has `map`: every id stands for itself.
IdMap unchanged_ids(IdMap map);
/// As /proc/PID/uid_map takes it.
std::string id_map_text(const std::vector<IdRange>& ranges);

}  // namespace cofferdam::sandbox
