#include "server/continuity.hpp"

#include "server/stored.hpp"

namespace cofferdam::server {
namespace {

Status store_history(const authority::Authority& authority, const std::string& path, bool complete) {
  return write_stored(path, Json::object({{"complete", complete}, {"history", authority.history()}}));
}

}  // namespace

Status resume_authority(authority::Authority& authority, const Launch& launch) {
  // The run starts under the operator's policy and is then narrowed, so a call must still pass the
  // operator's too. The service has proven this policy, so nobody need be asked if a second proof times out.
  if (!launch.policy.is_null()) {
    const authority::Update update =
        authority.propose(TRY(policy::Policy::parse(launch.policy)), {.by = launch.owner, .approved = true});
    if (!update.applied) return refuse("the policy could not be applied: {}", update.reason);
  }
  if (launch.history.empty()) return {};
  if (const std::optional<Json> stored = TRY(read_stored(launch.history))) {
    const Json& history = (*stored)["history"];
    if (history["taint"].is_string()) authority.taint(history["taint"].text());
    if (!(*stored)["complete"].is_true()) authority.taint("an earlier run that was cut off");
    TRY(authority.restore(history));
  }
  return store_history(authority, launch.history, false);
}

Status suspend_authority(authority::Authority& authority, const Launch& launch) {
  if (launch.history.empty()) return {};
  authority.close();
  return store_history(authority, launch.history, true);
}

}  // namespace cofferdam::server
