// Why a machine cannot build a sandbox, and how to mend it.
#pragma once

#include <optional>
#include <string>

#include "base/error.hpp"

namespace cofferdam::sandbox {

/// The settings that decide whether a sandbox can be built.
struct Machine {
  std::string kernel;
  int landlock_abi = 0;
  bool user_namespaces_off = false;  ///< By a sysctl.
  bool apparmor_restricts = false;   ///< Ubuntu 23.10 and later.
  bool under_seccomp = false;        ///< As in a container with the default profile.
  bool proc_masked = false;          ///< Parts of /proc are covered, as in a container.

  static Machine read();
};

/// The likely cause of a failure to build a sandbox, with its mend; nothing if the machine does not explain
/// it.
std::optional<std::string> explain(const Error& failure, const Machine& machine);

}  // namespace cofferdam::sandbox
