#include "service/sandboxes/starter.hpp"

#include <algorithm>

#include "config/sections/secrets_section.hpp"
#include "fleet/sharing.hpp"
#include "run/control/control.hpp"

namespace cofferdam::service {
namespace {

/// The gate sends `expect` requests with the real credential, before a run can be told of a revocation.
void drop_expectations(Json& document, const std::vector<std::string>& revoked) {
  if (!document["route"].is_array()) return;
  for (Json& route : document.find("route")->items()) {
    if (std::ranges::count(revoked, route["secret"].text()) > 0) route.erase("expect");
  }
}

}  // namespace

Result<std::shared_ptr<fleet::Holder>> start_run(const config::Config& ceiling, const std::string& user,
                                                 const SandboxRecord& record, const std::string& snapshot,
                                                 const Environment& host) {
  const UserStore store(host.state, user);
  // Neither a user's name nor a label holds a "+".
  fleet::Launch launch = TRY(fleet::launch_of(ceiling, user, user + "+" + record.label.text(), host));
  launch.owner = user;
  launch.name = record.label.text();
  launch.snapshot = snapshot;
  launch.task = record.task;
  launch.policy = record.wish.policy;
  launch.history = store.history_path(record.label);
  if (!record.wish.routes.is_null()) launch.document.set("route", record.wish.routes);
  if (!record.wish.image.empty()) {
    TRY(check_image(ceiling, record.wish.image, host));
    launch.set_image(record.wish.image);
  }
  drop_expectations(launch.document, TRY(store.revoked()));
  if (Json approvals = launch.document["approvals"];
      !approvals.find("approver") && !approvals.find("command")) {
    launch.document.set("approvals", approvals.set("approver", "person"));
  }

  std::shared_ptr<fleet::Holder> holder = TRY(fleet::Holder::start(launch, host));
  if (!holder->refusal().empty()) return holder;
  for (const std::string& secret : TRY(store.revoked())) {
    if (ceiling.secrets->find(secret) != nullptr) TRY(revoke_in_run(host, holder->run(), secret));
  }
  return holder;
}

Status revoke_in_run(const Environment& host, const std::string& run, const std::string& secret) {
  TRY(run::send_control(host, run, run::verbs::RevokeSecret{secret}));
  return {};
}

}  // namespace cofferdam::service
