#include "assess/report/backend.hpp"

#include <algorithm>
#include "gate/isolation/second_kernel.hpp"

namespace cofferdam::assess {

std::optional<std::string> backend_shown(events::Intent intent, const events::Gate& gate) {
  if (!gate.ok || intent == events::Intent::probe) return std::nullopt;
  return std::ranges::count(gate.remarks, gate::gvisor_remark) > 0 ? "gvisor" : "native";
}

}  // namespace cofferdam::assess
