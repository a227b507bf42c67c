// PID 1 of the sandbox. It builds the sandbox, confines itself, and then forks every probe and command, so
// they all share its confinement. It answers the supervisor's requests and reaps orphans.
#pragma once

#include <sys/types.h>

#include "base/channel.hpp"
#include "sandbox/sandbox.hpp"
#include "sandbox/spec.hpp"

namespace cofferdam::sandbox {

struct Identity {
  uid_t host_user;
  gid_t host_group;
  uid_t user;  ///< Inside. Root gets an ordinary id, so that programs do not count on privileges.
  gid_t group;
  bool owns_roots_files;

  static Identity current();
};

[[noreturn]] void run_init(const Spec& spec, const Identity& identity, const Inspector& inspector,
                           const Channel& supervisor);

}  // namespace cofferdam::sandbox
