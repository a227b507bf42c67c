// Puts `cofferdam probe` in front of the containers of somebody's existing Job.
#pragma once

#include <string>
#include <vector>

#include "base/json/json.hpp"

namespace cofferdam::kube {

struct ProbeInjection {
  std::string image;                     ///< Holds /usr/bin/cofferdam-probe and `cp`.
  std::vector<std::string> flags;        ///< For the probe.
  std::vector<std::string> containers;   ///< Which to guard; empty for all.
  std::vector<std::string> entry_point;  ///< The image's own, for a container with no `command`.
};

/// Takes a Job or a CronJob. An init container copies the static probe into a volume, and each container
/// starts its own command only through it.
Result<Json> add_probe(Json workload, const ProbeInjection& injection);

}  // namespace cofferdam::kube
