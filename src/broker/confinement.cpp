#include "broker/confinement.hpp"

#include "base/confinement.hpp"
#include "base/landlock.hpp"
#include "broker/tls.hpp"

namespace cofferdam::broker {

Status confine_broker() {
  std::vector<Grant> grants;
  for (std::string& path : system_trust_paths()) grants.push_back({std::move(path), Access::read});
  const Fd ruleset = TRY(make_landlock_ruleset(grants, landlock_abi()));
  return confine(Calls::brokering, ruleset.get());
}

}  // namespace cofferdam::broker
