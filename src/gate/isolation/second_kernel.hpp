// What the gate sees of a sandbox that has a kernel of its own. That kernel makes up its namespaces, inodes
// and mounts, so the guest's word on those shows nothing: they are read on the host, from the kernel's
// processes.
#pragma once

#include "gate/report.hpp"
#include "sandbox/backend.hpp"
#include "sandbox/protocol/probe.hpp"

namespace cofferdam::gate {

/// Among the gate's remarks once `layer.gvisor` has passed. Reports and audits tell the back end by it.
inline constexpr std::string_view gvisor_remark = "under gVisor";

struct SecondKernel {
  const sandbox::Applied& applied;
  pid_t launcher;  ///< The first process of the sandbox's namespaces.
  int root;
};

/// Adds `layer.gvisor`, and puts what the host sees in the place of what `inside` cannot know.
void look_from_outside(const SecondKernel& kernel, const sandbox::protocol::Probe& probe,
                       const sandbox::protocol::Surroundings& outside,
                       sandbox::protocol::Observations& inside, Report& report);

}  // namespace cofferdam::gate
