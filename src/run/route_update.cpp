#include "run/route_update.hpp"

#include <algorithm>

#include "authority/change.hpp"
#include "authority/control.hpp"
#include "base/text.hpp"
#include "config/secrets_section.hpp"
#include "policy/route.hpp"
#include "run/network_part.hpp"

namespace cofferdam::run {
namespace {

using Routes = std::vector<policy::Route>;

Json routes_only_in(const Routes& routes, const Routes& others) {
  Json lines = Json::array();
  for (const policy::Route& route : routes) {
    const auto same = [&](const policy::Route& other) { return other.written == route.written; };
    if (std::none_of(others.begin(), others.end(), same)) lines.push(route.written.dump());
  }
  return lines;
}

Result<Json> describe_route_change(const Routes& before, const Routes& after) {
  const policy::Policy old_rules = TRY(policy::Policy::parse(policy::lower_routes(before)));
  const policy::Policy new_rules = TRY(policy::Policy::parse(policy::lower_routes(after)));
  Json change = authority::describe_change(old_rules, new_rules);
  if (authority::is_narrowing(change) && !policy::keeps_settings(before, after)) {
    change.set("verdict", "unknown")
        .set("doubt", "a route's settings change, such as its limits or its `auth`");
  }
  // People wrote routes, not the rules that these are lowered to.
  return change.set("type", "routes")
      .set("added", routes_only_in(after, before))
      .set("removed", routes_only_in(before, after));
}

}  // namespace

Status RouteUpdates::try_routes(const Json& request, authority::Approvals& approvals,
                                authority::Update& update) {
  const authority::Proposal proposal = authority::read_proposal(request);
  std::unique_lock lock(mutex_);
  const Routes before = network_.routes();
  const std::int64_t replaces = version_;
  lock.unlock();

  Routes after = TRY(policy::parse_routes(request["route"]));
  for (const policy::Route& route : after) {
    if (route.secret.empty() || context_.config().secrets->find(route.secret)) continue;
    return bad_input("this run has no secret `{}`, and a live run cannot gain one",
                     printable(route.secret, 80));
  }
  if (request["add"].is_true()) after.insert(after.begin(), before.begin(), before.end());
  update.question = TRY(describe_route_change(before, after));
  update.question.set("proposed_by", proposal.by).set("replaces", replaces);
  if (proposal.dry_run) return {};

  authority::Answer answer{true, "prover"};
  const bool current = proposal.version.value_or(replaces) == replaces;
  if (current && !authority::is_narrowing(update.question)) {
    answer = approvals.ask(update.question, authority::answer_given_with(proposal, approvals));
    if (!answer.approved) return refuse("it would widen the routes, and {}", answer.describe());
  }

  lock.lock();
  if (!current || version_ != replaces)
    return refuse("the routes changed meanwhile; propose the update again");
  Json fields = Json::object({{"version", replaces + 1},
                              {"verdict", update.question["verdict"]},
                              {"approved_by", answer.by},
                              {"proposed_by", proposal.by},
                              {"witness", update.question["witness"]},
                              {"routes", policy::routes_to_json(after)}});
  TRY(context_.record("routes", std::move(fields)));
  ++version_;
  TRY(network_.replace_routes(std::move(after)));
  update.applied = true;
  update.approved_by = answer.by;
  return {};
}

Result<Json> RouteUpdates::propose(const Json& request, authority::Approvals& approvals) {
  authority::Update update;
  const Status outcome = try_routes(request, approvals, update);
  if (!outcome && outcome.error().fault == Fault::bad_input) return Failure(outcome.error());
  const std::lock_guard lock(mutex_);
  update.version = version_;
  if (!outcome) {
    update.reason = outcome.error().message;
    (void)context_.record("policy.refused", update.to_json());
  }
  return update.to_json();
}

}  // namespace cofferdam::run
