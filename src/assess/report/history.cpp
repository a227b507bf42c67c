#include "assess/report/history.hpp"

#include <map>
#include <optional>
#include <set>
#include "assess/report/sentences.hpp"
#include "base/text/text.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "policy/authoring/tools.hpp"

namespace cofferdam::assess {
namespace {

using RuleLines = std::vector<std::string>;

RuleLines lines_of_policy(const Json& policy) {
  RuleLines lines;
  for (const Json& rule : policy["rules"].items()) lines.push_back(policy::describe_rule(rule));
  return lines;
}

/// A line for each grant and each setting, so that two versions differ in just what changed.
RuleLines lines_of_routes(const Json& routes) {
  RuleLines lines;
  const auto plain = [](const Json& value) { return value.is_string() ? value.text() : value.dump(); };
  for (const Json& route : routes.items()) {
    const std::string host = plain(route["host"]);
    if (route.members().size() == 1) lines.push_back(host);
    for (const auto& [key, value] : route.members()) {
      if (key == "host") continue;
      if (!value.is_array()) lines.push_back(fmt::format("{}: {} {}", host, key, plain(value)));
      for (const Json& item : value.items())
        lines.push_back(fmt::format("{}: {} {}", host, key, plain(item)));
    }
  }
  return lines;
}

/// A question lists a route as JSON.
RuleLines lines_of_question(const Json& listed) {
  RuleLines lines;
  for (const std::string& line : listed.texts()) {
    const Json route = parse_json(line).value_or(Json());
    const RuleLines parts = route["host"].is_null() ? RuleLines{line} : lines_of_routes(Json::array({route}));
    lines.insert(lines.end(), parts.begin(), parts.end());
  }
  return lines;
}

RuleLines lines_not_in(const RuleLines& others, RuleLines lines) {
  const std::set<std::string_view> known(others.begin(), others.end());
  std::erase_if(lines, [&](const std::string& line) { return known.contains(line); });
  return lines;
}

template <class Version>
HistoryStep version_step(std::string_view subject, const Version& version, RuleLines lines,
                         std::optional<RuleLines>& before) {
  HistoryStep step{
      .change = version.verdict,
      .title = fmt::format("{}, version {}: {}{}approved by {}", subject, version.version,
                           version.proposed_by.empty() ? "" : "proposed by " + version.proposed_by,
                           version.proposed_by.empty() ? "" : ", ", version.approved_by),
      .example = version.witness.is_null() ? "" : call_in_words(version.witness),
      .in_force = lines};
  if (before) {
    step.added = lines_not_in(*before, lines);
    step.removed = lines_not_in(lines, *before);
  }
  before = std::move(lines);
  return step;
}

class HistoryReader {
 public:
  std::optional<HistoryStep> step_in(const ledger::Event& event) {
    if (const auto policy = event.as<events::Policy>())
      return version_step("Policy", *policy, lines_of_policy(policy->policy), policy_);
    if (const auto routes = event.as<events::Routes>()) return routes_step(*routes);
    if (const auto refused = event.as<events::PolicyRefused>()) {
      return HistoryStep{.change = "refused",
                         .title = event_in_words(event),
                         .added = lines_of_question(refused->question["added"]),
                         .removed = lines_of_question(refused->question["removed"])};
    }
    const auto port = event.as<events::PortPublished>();
    if ((port && !port->approved_by.empty()) || event.is<events::ConfigSaved>())
      return HistoryStep{.change = "expansion", .title = event_in_words(event)};
    if (const auto asked = event.as<events::ApprovalAsked>(); asked && asked->type == "request")
      held_[asked->id] = asked->question["method"].text() + " " + asked->question["url"].text();
    if (const auto asked = event.as<events::ApprovalAsked>(); asked && asked->type == "routes")
      proposals_.push_back(asked->question);
    // A longer yes makes a version of the routes.
    const auto answer = event.as<events::ApprovalAnswered>();
    if (answer && answer->approved && answer->question["scope"].text() == "once")
      return HistoryStep{.change = "expansion",
                         .title = "One request, approved by " + answer->by,
                         .example = held_[answer->id]};
    return std::nullopt;
  }

 private:
  /// The config's routes are in no event, so the first change is told by the question that it answers.
  HistoryStep routes_step(const events::Routes& routes) {
    const bool is_first = !routes_;
    HistoryStep step = version_step("Routes", routes, lines_of_routes(routes.routes), routes_);
    for (const Json& question : proposals_) {
      if (!is_first || routes.witness.is_null() || question["witness"] != routes.witness) continue;
      const RuleLines added = lines_of_question(question["added"]);
      if (!lines_not_in(step.in_force, added).empty()) continue;  // Another proposal, which was not taken.
      const RuleLines removed = lines_of_question(question["removed"]);
      step.added = lines_not_in(removed, added);
      step.removed = lines_not_in(added, removed);
    }
    return step;
  }

  std::vector<Json> proposals_;
  std::optional<RuleLines> policy_;
  std::optional<RuleLines> routes_;
  std::map<std::string, std::string> held_;  ///< Requests, by their question's id.
};

}  // namespace

std::vector<HistoryStep> build_history(const std::vector<ledger::Event>& events) {
  std::vector<HistoryStep> steps;
  HistoryReader reader;
  for (const ledger::Event& event : events) {
    if (auto step = reader.step_in(event)) steps.emplace_back(std::move(*step)).time = event.time;
  }
  return steps;
}

}  // namespace cofferdam::assess
