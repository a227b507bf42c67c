// Who the user is on the host, and who inside.
#pragma once

#include <sys/types.h>

namespace cofferdam::sandbox {

struct Identity {
  uid_t host_user;
  gid_t host_group;
  uid_t user;  ///< Inside. Root gets an ordinary id, so that programs do not count on privileges.
  gid_t group;
  bool owns_roots_files;

  static Identity current();
};

}  // namespace cofferdam::sandbox
