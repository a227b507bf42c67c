#include "sandbox/plan/identity.hpp"

#include <unistd.h>

#include "base/os/files.hpp"

namespace cofferdam::sandbox {

Identity Identity::current() {
  constexpr uid_t ordinary = 1000;
  const uid_t user = geteuid();
  const gid_t group = getegid();
  const auto kernel_file = status_of("/proc/version");
  return {user, group, user == 0 ? ordinary : user, user == 0 ? ordinary : group,
          !kernel_file || kernel_file->st_uid == user};
}

}  // namespace cofferdam::sandbox
