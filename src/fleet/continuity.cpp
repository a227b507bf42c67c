#include "fleet/continuity.hpp"

#include "fleet/stored.hpp"

namespace cofferdam::fleet {
namespace {

struct StoredHistory {
  bool complete = false;  ///< The run that wrote it has ended in good order.
  Json history;           ///< As `Authority::history` gives it.

  void fields(Shape& shape) {
    shape.field("complete", complete);
    shape.field("history", history);
  }
};

Status store_history(const authority::Authority& authority, const std::string& path, bool complete) {
  return write_stored(path, encode(StoredHistory{complete, authority.history()}));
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
  if (const auto stored = TRY(read_stored<StoredHistory>(launch.history))) {
    const Json& history = stored->history;
    if (history["taint"].is_string()) authority.taint(history["taint"].text());
    if (!stored->complete) authority.taint("an earlier run that was cut off");
    TRY(authority.restore(history));
  }
  return store_history(authority, launch.history, false);
}

Status suspend_authority(authority::Authority& authority, const Launch& launch) {
  if (launch.history.empty()) return {};
  authority.close();
  return store_history(authority, launch.history, true);
}

}  // namespace cofferdam::fleet
