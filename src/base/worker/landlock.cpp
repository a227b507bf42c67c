#include "base/worker/landlock.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace cofferdam {
namespace {

// Rights that are newer than the oldest kernel headers we build with.
constexpr std::uint64_t right_refer = 1U << 13;
constexpr std::uint64_t right_truncate = 1U << 14;
constexpr std::uint64_t right_device_ioctl = 1U << 15;
constexpr std::uint64_t right_outside_sockets = 1U << 16;
constexpr std::uint64_t scope_abstract_sockets_and_signals = 3;

constexpr std::uint64_t file_rights = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_WRITE_FILE |
                                      LANDLOCK_ACCESS_FS_READ_FILE | right_truncate | right_device_ioctl;

struct RulesetAttributes {
  std::uint64_t files;
  std::uint64_t network;
  std::uint64_t scopes;
};

std::uint64_t rights_known_to(int abi) {
  std::uint64_t rights = right_refer - 1;
  if (abi >= landlock_abi_for_moves) rights |= right_refer;
  if (abi >= 3) rights |= right_truncate;
  if (abi >= 5) rights |= right_device_ioctl;
  if (abi >= landlock_abi_for_sockets) rights |= right_outside_sockets;
  return rights;
}

std::uint64_t rights_for(Access access) {
  switch (access) {
    case Access::list:
      return LANDLOCK_ACCESS_FS_READ_DIR;
    case Access::read:
      return LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE;
    case Access::device:
      return file_rights;
    case Access::write:
      return ~(LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK | right_device_ioctl |
               right_outside_sockets);
    case Access::own:
      return rights_for(Access::write) | LANDLOCK_ACCESS_FS_MAKE_CHAR;
  }
  return 0;
}

}  // namespace

int landlock_abi() {
  return std::max(
      0, static_cast<int>(syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION)));
}

Result<Fd> make_landlock_ruleset(const std::vector<Grant>& grants, int abi) {
  if (abi < 1) return fail("this kernel has no Landlock");
  const RulesetAttributes handled{rights_known_to(abi), 0, abi >= 6 ? scope_abstract_sockets_and_signals : 0};
  Fd ruleset(static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  if (!ruleset) return fail_errno("cannot make a Landlock ruleset");
  for (const Grant& grant : grants) {
    const Fd path(open(grant.path.c_str(), O_PATH | O_CLOEXEC));
    struct stat status{};
    if (!path || fstat(path.get(), &status) != 0) continue;  // It lies under a cover.
    const std::uint64_t fitting = S_ISDIR(status.st_mode) ? handled.files : handled.files & file_rights;
    const landlock_path_beneath_attr rule{rights_for(grant.access) & fitting, path.get()};
    if (syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0) {
      return fail_errno("Landlock refuses a rule for {}", grant.path);
    }
  }
  return ruleset;
}

Status enforce_landlock(int ruleset) {
  if (syscall(SYS_landlock_restrict_self, ruleset, 0) != 0) return fail_errno("cannot apply Landlock");
  return {};
}

Status apply_landlock(const std::vector<Grant>& grants, int abi) {
  const Fd ruleset = TRY(make_landlock_ruleset(grants, abi));
  return enforce_landlock(ruleset.get());
}

}  // namespace cofferdam
