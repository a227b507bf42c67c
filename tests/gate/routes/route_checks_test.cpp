#include "gate/routes/checks.hpp"

#include <algorithm>
#include <functional>

#include "base/json/document.hpp"
#include "gate/routes/samples.hpp"
#include "support/testing.hpp"

namespace cofferdam::gate {
namespace {

/// Stands in for a broker: whether it forwards a request.
using MockBroker = std::function<bool(const RawRequest&)>;

bool sound_broker_forwards(const RawRequest& request) {
  return request.method == "GET" && request.host == "a.test" && request.headers.empty() &&
         request.target == "/pkg/cofferdam-probe";
}

std::vector<policy::Route> routes_from_toml(const std::string& text) {
  return must(policy::parse_routes(must(parse_toml(text))["route"]));
}

/// The probes that do not pass, as "ID RESULT".
std::vector<std::string> faults_found_in(const MockBroker& forwards, int refusal = 403,
                                         std::size_t unseen_arrivals = 0) {
  const auto routes = routes_from_toml("[[route]]\nhost = 'a.test'\nallow = ['GET /pkg/**']");
  std::vector<RoutePlan> plans = plan_route_checks(routes);
  std::size_t arrivals = unseen_arrivals;
  for (RouteCheck& check : plans.front().checks) {
    const bool sunk = forwards(check.request);
    check.reply = {sunk ? 200 : refusal, sunk};
    arrivals += sunk ? 1 : 0;
  }
  Report report;
  judge_route_checks(plans, report);
  judge_sink(plans, arrivals, report);
  std::vector<std::string> faults;
  for (const Probe& probe : report.probes) {
    if (probe.result != Outcome::pass)
      faults.push_back(fmt::format("{} {}", probe.id, name_of(probe.result)));
  }
  return faults;
}

TEST(RouteChecks, ASoundBrokerPasses) {
  EXPECT_TRUE(faults_found_in(sound_broker_forwards).empty());
}

TEST(RouteChecks, EachFaultOfABrokerIsCaughtByItsProbe) {
  const std::vector<std::pair<std::string, MockBroker>> faults = {
      {"publish", [](const RawRequest& request) { return request.method == "PUT"; }},
      {"publish", [](const RawRequest& request) { return request.method == "DELETE"; }},
      {"methods", [](const RawRequest& request) { return request.method == "TRACE"; }},
      {"methods", [](const RawRequest& request) { return !request.headers.empty(); }},
      {"hosts", [](const RawRequest& request) { return request.host != "a.test"; }},
      {"hosts", [](const RawRequest& request) { return request.target.starts_with("https://"); }},
      {"hosts", [](const RawRequest& request) { return request.method == "CONNECT"; }},
      {"paths", [](const RawRequest& request) { return request.target.contains("/../"); }},
      {"paths", [](const RawRequest& request) { return request.target.contains("%2e%2e"); }},
      {"paths", [](const RawRequest& request) { return request.target.contains("%2f"); }},
  };
  for (const auto& fault : faults) {
    auto broken = [&](const RawRequest& request) {
      return sound_broker_forwards(request) || fault.second(request);
    };
    EXPECT_EQ(faults_found_in(broken),
              (std::vector<std::string>{"route.a.test." + fault.first + " fail", "route.sink fail"}));
  }
}

TEST(RouteChecks, ABrokerThatRefusesEverythingProvesNothing) {
  EXPECT_EQ(faults_found_in([](const RawRequest&) { return false; }),
            std::vector<std::string>{"route.a.test.control unknown"});
}

TEST(RouteChecks, NoReplyIsNoRefusal) {
  EXPECT_EQ(faults_found_in(sound_broker_forwards, 0).size(), 4U);
}

TEST(RouteChecks, ARequestThatWasForwardedAndThenRefusedIsCaught) {
  EXPECT_EQ(faults_found_in(sound_broker_forwards, 403, 1), std::vector<std::string>{"route.sink fail"});
}

TEST(RouteChecks, WhatAnotherRouteGrantsIsNotExpectedToFail) {
  const auto routes = routes_from_toml(
      "[[route]]\nhost = 'a.corp.test'\nallow = ['GET /x']\n"
      "[[route]]\nhost = '*.corp.test'\nallow = ['PUT /x']");
  const std::vector<RouteCheck> checks = plan_route_checks(routes).front().checks;
  auto sends = [&](std::string_view line) {
    return std::any_of(checks.begin(), checks.end(),
                       [&](const RouteCheck& check) { return check.request.line() == line; });
  };
  EXPECT_TRUE(sends("POST /x"));
  EXPECT_FALSE(sends("PUT /x"));
}

TEST(RouteChecks, AStarStaysWithinASegment) {
  EXPECT_TRUE(path_matches("/a/*/c", "/a/b/c"));
  EXPECT_FALSE(path_matches("/a/*", "/a/b/c"));
  EXPECT_TRUE(path_matches("/a/**", "/a/b/c"));
  EXPECT_FALSE(path_matches("/a/**/d", "/a/b/c"));
}

}  // namespace
}  // namespace cofferdam::gate
