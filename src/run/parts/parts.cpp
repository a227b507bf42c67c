#include "run/parts/parts.hpp"

#include "run/parts/alarm_part.hpp"
#include "run/parts/authority_part.hpp"
#include "run/parts/change_part.hpp"
#include "run/parts/image_part.hpp"
#include "run/parts/network_part.hpp"
#include "run/parts/refusals_part.hpp"
#include "run/parts/route_gate_part.hpp"
#include "run/parts/secrets_part.hpp"
#include "run/parts/workspace_part.hpp"

namespace cofferdam::run {

Parts make_parts(Context& context) {
  auto change = make_change_part(context);
  auto secrets = make_secrets_part(context);
  auto network = make_network_part(context, *secrets);
  auto authority = make_authority_part(context, *network);
  auto alarm = make_alarm_part(context, *secrets, *network, *change);
  auto image = make_image_part(context);
  auto workspace = make_workspace_part(context, *secrets, *image);
  auto unseen = make_unseen_part(context, *workspace);
  auto strays = make_strays_part(context, *workspace);
  auto tools = make_tools_part(context, *secrets, *authority);
  auto route_gate = make_route_gate_part(context, *network, *secrets, *change);
  auto isolation = make_isolation_part(context, *route_gate);
  auto reach = make_reach_part(context, *secrets, *alarm, *change, *image);
  auto alert_proof = make_alert_proof_part(context, *alarm, *change);
  auto evidence = make_evidence_part(context, *secrets, *network);
  auto refusals = make_refusals_part(context);
  auto allow = make_allow_part(context, *network, *authority, *refusals);

  auto container = make_container_part(context, *network);
  auto engine = make_engine_part(context, *network, *authority);

  Parts parts{.authority = authority.get()};
  const auto add = [&](std::unique_ptr<Part> part) { parts.in_order.push_back(std::move(part)); };
  add(make_activity_part(context));
  add(make_machine_part(context));
  add(std::move(workspace));
  add(std::move(image));
  add(std::move(secrets));
  add(std::move(allow));
  add(std::move(authority));
  add(std::move(alarm));
  add(make_managed_settings_part(context));
  add(std::move(network));
  add(make_signer_part(context));
  add(std::move(container));
  add(std::move(tools));
  add(std::move(isolation));
  add(std::move(route_gate));
  add(std::move(reach));
  add(std::move(unseen));
  add(std::move(strays));
  add(std::move(change));
  add(std::move(alert_proof));
  add(std::move(evidence));
  add(std::move(refusals));
  add(std::move(engine));
  return parts;
}

}  // namespace cofferdam::run
