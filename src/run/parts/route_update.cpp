#include "run/parts/route_update.hpp"

#include <algorithm>

#include "authority/change.hpp"
#include "base/text/text.hpp"
#include "config/sections/secrets_section.hpp"
#include "ledger/events/authority.hpp"
#include "policy/routes/route.hpp"
#include "run/parts/network_part.hpp"
#include "run/parts/route_trial.hpp"

namespace cofferdam::run {
namespace {

using Routes = std::vector<policy::Route>;

std::vector<std::string> routes_only_in(const Routes& routes, const Routes& others) {
  std::vector<std::string> lines;
  for (const policy::Route& route : routes) {
    const auto same = [&](const policy::Route& other) { return other.written == route.written; };
    if (std::none_of(others.begin(), others.end(), same)) lines.push_back(route.written.dump());
  }
  return lines;
}

Result<authority::Change> describe_route_change(const Routes& before, const Routes& after) {
  const policy::Policy old_rules = TRY(policy::Policy::parse(policy::lower_routes(before)));
  const policy::Policy new_rules = TRY(policy::Policy::parse(policy::lower_routes(after)));
  authority::Change change = authority::describe_change(old_rules, new_rules);
  if (change.is_narrowing() && !policy::keeps_settings(before, after)) {
    change.verdict = authority::Verdict::unknown;
    change.doubt = "a route's settings change, such as its limits or its `auth`";
  }
  // People wrote routes, not the rules that these are lowered to.
  change.added = routes_only_in(after, before);
  change.removed = routes_only_in(before, after);
  return change;
}

}  // namespace

Status RouteUpdates::try_routes(const verbs::UpdateRoutes& offer, authority::Approvals& approvals,
                                authority::Update& update) {
  const authority::Proposal& proposal = offer.proposal;
  std::unique_lock lock(mutex_);
  const Routes before = network_.routes();
  const std::int64_t replaces = version_;
  lock.unlock();

  Routes after = TRY(policy::parse_routes(offer.document));
  TRY(check_secrets(after));
  if (offer.add) after.insert(after.begin(), before.begin(), before.end());
  const authority::Change change = TRY(describe_route_change(before, after));
  update.question = {
      .type = authority::Topic::routes, .change = change, .proposed_by = proposal.by, .replaces = replaces};
  if (proposal.dry_run) return {};

  authority::Answer answer{true, "prover"};
  const bool current = proposal.version.value_or(replaces) == replaces;
  if (current && !change.is_narrowing()) {
    answer = approvals.ask(update.question, authority::answer_given_with(proposal, approvals));
    if (!answer.approved) return refuse("it would widen the routes, and {}", answer.describe());
  }

  lock.lock();
  if (!current || version_ != replaces)
    return refuse("the routes changed meanwhile; propose the update again");
  if (!change.is_narrowing()) TRY(try_new_routes(context_, network_, after));
  const auto record = [&] {
    return context_.record(events::Routes{.version = ++version_,
                                          .verdict = std::string(events::name_of(change.verdict)),
                                          .approved_by = answer.by,
                                          .proposed_by = proposal.by,
                                          .witness = change.witness,
                                          .routes = policy::routes_to_json(after)});
  };
  TRY(network_.replace_routes(
      after, change.is_narrowing() ? broker::Warrant::proof : broker::Warrant::approval, record));
  update.applied = true;
  update.approved_by = answer.by;
  return {};
}

Result<authority::Update> RouteUpdates::propose(const verbs::UpdateRoutes& offer,
                                                authority::Approvals& approvals) {
  authority::Update update;
  const Status outcome = try_routes(offer, approvals, update);
  if (!outcome && outcome.error().fault == Fault::bad_input) return Failure(outcome.error());
  const std::lock_guard lock(mutex_);
  update.version = version_;
  if (!outcome) {
    update.reason = outcome.error().message;
    authority::record_refusal(journal_, update);
  }
  return update;
}

Status RouteUpdates::check_secrets(const Routes& routes) const {
  for (const policy::Route& route : routes) {
    if (route.secret.empty() || context_.config().secrets->find(route.secret)) continue;
    return bad_input("this run has no secret `{}`, and a live run cannot gain one",
                     printable(route.secret, 80));
  }
  return {};
}

Status RouteUpdates::add(const Routes& routes, const std::string& approved_by) {
  TRY(check_secrets(routes));
  const std::lock_guard lock(mutex_);
  Routes after = network_.routes();
  bool changed = false;
  for (const policy::Route& route : routes) {
    if (std::ranges::find(after, route.written, &policy::Route::written) != after.end()) continue;
    Json public_only = route.written;
    public_only.erase("private");
    std::erase_if(after, [&](const policy::Route& other) { return other.written == public_only; });
    after.push_back(route);
    changed = true;
  }
  if (!changed) return {};
  TRY(try_new_routes(context_, network_, after));
  return network_.replace_routes(after, broker::Warrant::approval, [&] {
    return context_.record(
        events::Routes{.version = ++version_,
                       .verdict = std::string(events::name_of(authority::Verdict::expansion)),
                       .approved_by = approved_by,
                       .proposed_by = approved_by,
                       .routes = policy::routes_to_json(after)});
  });
}

Status RouteUpdates::try_beside(const policy::Route& route) {
  const std::lock_guard lock(mutex_);
  Routes after = network_.routes();
  after.push_back(route);
  return try_new_routes(context_, network_, after);
}

}  // namespace cofferdam::run
