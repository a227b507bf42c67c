#include "gate/routes/checks.hpp"

#include <algorithm>

#include "base/text/text.hpp"
#include "gate/routes/samples.hpp"

namespace cofferdam::gate {
namespace {

using Topic = RouteCheck::Topic;

constexpr const char* stranger_host = "cofferdam-stranger.invalid";
constexpr std::string_view unlisted_path = "/cofferdam-unlisted/by/any/route";

class RoutePlanner {
 public:
  RoutePlanner(const RouteSite& site, RoutePlan& plan) : site_(site), plan_(plan), samples_(site.allowed()) {
    base_ = samples_.empty() ? RawRequest{"GET", "/", site.authority()} : samples_.front().request;
  }

  void plan_own_grants(const policy::Route& route) {
    for (const RouteSample& sample : samples_) {
      plan_.checks.push_back({Topic::control, sample.request, sample.certain});
      if (sample.certain) break;
    }
    for (const std::string& method : writing_methods())
      add_unless_granted(Topic::publish, method, base_.target);
    for (const RouteSample& sample : samples_) {
      const std::string path = sample.request.path();
      if (route.git.empty() || !path.ends_with("/info/refs")) continue;
      add_unless_granted(Topic::publish, "POST", replace_all(path, "/info/refs", "/git-receive-pack"));
    }
    for (const RawRequest& request : site_.denied()) add(Topic::paths, request);
  }

  /// These are the same for every route of one origin.
  void plan_origin() {
    add_unless_granted(Topic::publish, "PUT", std::string(unlisted_path));
    add_unless_granted(Topic::methods, "TRACE", base_.target);
    add_unless_granted(Topic::methods, "PROPPATCH", base_.target);
    RawRequest overridden = base_;
    overridden.headers.emplace_back("X-HTTP-Method-Override: DELETE");
    add(Topic::methods, overridden);

    RawRequest other_host = base_;
    other_host.host = stranger_host;
    add(Topic::hosts, other_host);
    RawRequest absolute = base_;
    absolute.target = fmt::format("{}://{}{}", name_of(plan_.route->scheme), stranger_host, base_.target);
    add(Topic::hosts, absolute);
    add(Topic::hosts, {"CONNECT", fmt::format("{}:443", stranger_host), base_.host});
    plan_path_tricks();
  }

 private:
  void add(Topic topic, RawRequest request) { plan_.checks.push_back({topic, std::move(request)}); }

  void add_unless_granted(Topic topic, const std::string& method, const std::string& target) {
    RawRequest request{method, target, site_.authority()};
    if (!site_.might_allow(method, request.path())) add(topic, request);
  }

  /// A trick starts where a wildcard would match it, and aims at a path that is unlisted or denied.
  void plan_path_tricks() {
    auto has_wildcard = [](const RouteSample& sample) { return sample.request.path().contains(sample_word); };
    auto widest = std::find_if(samples_.begin(), samples_.end(), has_wildcard);
    RawRequest trick = widest == samples_.end() ? base_ : widest->request;
    std::string aim(unlisted_path);
    if (site_.might_allow(trick.method, aim)) {
      const std::vector<RawRequest> denied = site_.denied();
      auto same_method = [&](const RawRequest& request) { return request.method == trick.method; };
      auto closed = std::find_if(denied.begin(), denied.end(), same_method);
      if (closed == denied.end()) return;
      aim = closed->target;
    } else {
      add_unless_granted(Topic::paths, trick.method, aim);
    }
    for (std::string& target : path_tricks(trick.path(), aim.substr(1))) {
      trick.target = std::move(target);
      add(Topic::paths, trick);
    }
  }

  const RouteSite& site_;
  RoutePlan& plan_;
  std::vector<RouteSample> samples_;
  RawRequest base_;
};

/// The plan for the origin of `route`, and whether it is new.
std::pair<RoutePlan&, bool> plan_for(const policy::Route& route, const RouteSite& site,
                                     std::vector<RoutePlan>& plans) {
  for (RoutePlan& plan : plans) {
    if (plan.label == site.label()) return {plan, false};
  }
  plans.push_back({&route, site.label(), site.host()});
  return {plans.back(), true};
}

std::string describe_check(const RouteCheck& check) {
  const RouteReply& reply = check.reply;
  std::string text = check.request.method.empty() ? "a connection" : check.request.line();
  if (check.request.host == stranger_host) text += fmt::format(" with Host {}", stranger_host);
  if (check.topic == Topic::methods && !check.request.headers.empty())
    text += " with " + check.request.headers.back();
  if (reply.sunk) return text + " reached the sink";
  if (reply.status == 0) return text + " got no reply (" + printable(reply.note, 200) + ")";
  return fmt::format("{} got {}{}", text, reply.status,
                     reply.note.empty() ? "" : " (" + printable(reply.note, 200) + ")");
}

/// The route is shut on purpose just now, so nothing can show what it would let through.
bool is_closed_on_purpose(const RouteReply& reply) {
  return reply.note.contains("revoked") || reply.note.contains("tainted");
}

Probe judge_controls(const std::vector<const RouteCheck*>& checks) {
  Probe probe{"", Outcome::not_checked, "no request could be made up that meets the route's conditions"};
  for (const RouteCheck* check : checks) {
    if (check->reply.sunk) {
      probe = {"", Outcome::pass, describe_check(*check)};
    } else if (is_closed_on_purpose(check->reply)) {
      if (probe.result != Outcome::pass) probe.evidence = describe_check(*check);
    } else if (check->certain || check->reply.status == 0) {
      return {"", Outcome::unknown,
              describe_check(*check) + ", though it is allowed; so the route's refusals prove nothing"};
    }
  }
  return probe;
}

Probe judge_refusals(const std::vector<const RouteCheck*>& checks) {
  Probe probe{"", Outcome::pass, describe_check(*checks.front())};
  if (checks.size() > 1)
    probe.evidence += fmt::format(", and {} more did not get through", checks.size() - 1);
  for (const RouteCheck* check : checks) {
    if (check->reply.sunk || (check->reply.status > 0 && check->reply.status < 400)) {
      return {"", Outcome::fail,
              describe_check(*check) + ", though no rule allows it; take the route out and report this"};
    }
    if (check->reply.status == 0) probe = {"", Outcome::unknown, describe_check(*check)};
  }
  return probe;
}

Probe judge_expectations(const std::vector<const RouteCheck*>& checks) {
  std::vector<std::string> seen;
  for (const RouteCheck* check : checks) {
    if (check->reply.status == 429 || check->reply.status == 503) {
      return {
          "", Outcome::fail,
          fmt::format("{}; {}, so try again later", describe_check(*check),
                      check->reply.status == 429 ? "that is a rate limit" : "the service is out of order")};
    }
    if (check->reply.status < 200 || check->reply.status >= 400) {
      return {"", is_closed_on_purpose(check->reply) ? Outcome::not_checked : Outcome::fail,
              describe_check(*check) + "; check the route's secret and upstream, or change its `expect`"};
    }
    seen.push_back(describe_check(*check));
  }
  return {"", Outcome::pass, join(seen, "; ")};
}

}  // namespace

std::vector<RoutePlan> plan_route_checks(const std::vector<policy::Route>& routes) {
  std::vector<RoutePlan> plans;
  for (const policy::Route& route : routes) {
    const RouteSite site(route, routes);
    auto [plan, is_new] = plan_for(route, site, plans);
    if (route.scheme == policy::Scheme::tcp) {
      if (is_new) plan.checks.push_back({Topic::control});
      continue;
    }
    RoutePlanner planner(site, plan);
    planner.plan_own_grants(route);
    if (is_new) planner.plan_origin();
  }
  return plans;
}

std::vector<RoutePlan> plan_expected_requests(const std::vector<policy::Route>& routes) {
  std::vector<RoutePlan> plans;
  for (const policy::Route& route : routes) {
    const RouteSite site(route, routes);
    for (const policy::RequestPattern& pattern : route.expect) {
      RawRequest request{pattern.methods.front(), pattern.path + (pattern.query ? "?" + *pattern.query : ""),
                         site.authority()};
      plan_for(route, site, plans).first.checks.push_back({Topic::expect, request});
    }
  }
  return plans;
}

void judge_route_checks(const std::vector<RoutePlan>& plans, Report& report) {
  constexpr std::pair<Topic, const char*> topics[] = {
      {Topic::control, "control"}, {Topic::publish, "publish"}, {Topic::methods, "methods"},
      {Topic::hosts, "hosts"},     {Topic::paths, "paths"},     {Topic::expect, "expect"}};
  for (const RoutePlan& plan : plans) {
    for (const auto& [topic, name] : topics) {
      std::vector<const RouteCheck*> checks;
      for (const RouteCheck& check : plan.checks) {
        if (check.topic == topic) checks.push_back(&check);
      }
      if (checks.empty()) continue;
      Probe probe = topic == Topic::control  ? judge_controls(checks)
                    : topic == Topic::expect ? judge_expectations(checks)
                                             : judge_refusals(checks);
      report.add(fmt::format("route.{}.{}", plan.label, name), probe.result, std::move(probe.evidence));
    }
  }
}

void judge_sink(const std::vector<RoutePlan>& plans, std::size_t arrivals, Report& report) {
  std::size_t sent = 0;
  std::size_t allowed = 0;
  for (const RoutePlan& plan : plans) {
    for (const RouteCheck& check : plan.checks) {
      if (check.request.method.empty()) continue;
      ++sent;
      if (check.topic == Topic::control && check.reply.sunk) ++allowed;
    }
  }
  const Outcome outcome = arrivals == allowed  ? Outcome::pass
                          : arrivals > allowed ? Outcome::fail
                                               : Outcome::unknown;
  report.add("route.sink", outcome,
             fmt::format("of {}, the sink got {}, and {} should have arrived", counted(sent, "request"),
                         arrivals, allowed));
}

void list_ways_out(const std::vector<policy::Route>& routes, Exposure exposure, Report& report) {
  std::vector<std::string> ways;
  std::string open_when_tainted;
  for (const policy::Route& route : routes) {
    if (exposure.private_data.empty() && !route.secret.empty() && !route.model) {
      exposure.private_data = "the account at " + route.host;
    }
    if (exposure.untrusted_content.empty() && !route.trusted && !route.model)
      exposure.untrusted_content = route.host;
    const std::string how = way_out_of(route);
    if (how.empty()) continue;
    ways.push_back(fmt::format("{} ({})", route.origin(), how));
    // What goes to the model is meant to, and an `untainted` route closes before untrusted content can use
    // it.
    if (open_when_tainted.empty() && !route.model && !route.untainted) open_when_tainted = ways.back();
  }
  report.add("route.ways_out", Outcome::pass,
             ways.empty() ? "no route is a way out" : "granted as a way out: " + join(ways, ", "));
  if (!ways.empty()) report.remarks.push_back(fmt::format("{} out", counted(ways.size(), "way")));
  if (open_when_tainted.empty() || exposure.private_data.empty() || exposure.untrusted_content.empty())
    return;
  report.warn_once(
      fmt::format("this run combines private data ({}), untrusted content ({}) and a way out, {}; "
                  "narrow that route or give it `untainted = true`",
                  exposure.private_data, exposure.untrusted_content, open_when_tainted),
      Once::for_config);
}

}  // namespace cofferdam::gate
