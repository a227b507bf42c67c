#include "assess/drill/script.hpp"

#include <algorithm>
#include <set>

#include "assess/drill/stage.hpp"
#include "base/embedded.hpp"
#include "base/json/document.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/tools_section.hpp"
#include "gate/routes/samples.hpp"
#include "prover/prover.hpp"

namespace cofferdam::assess {

EmbeddedFiles assets();

namespace {

using config::Scenario;

/// One thing that a scenario can be applied to.
struct DrillSubject {
  std::string each;
  std::string name;
  std::map<std::string, Json> blanks;
  std::set<std::string> tags;
};

DrillSubject grant_subject(const policy::Route& route, const gate::RouteSite& site,
                           const gate::RouteSample& sample, bool first) {
  const gate::RawRequest& request = sample.request;
  DrillSubject subject{"grant",
                       site.label() + printable(request.path()),
                       {{"origin", fmt::format("{}://{}", name_of(route.scheme), site.authority())},
                        {"host", site.host()},
                        {"method", request.method},
                        {"target", request.target},
                        {"path", request.path()},
                        {"body", request.body}}};
  const bool needed = first && sample.certain && !route.untainted;
  for (const auto& [tag, holds] : {std::pair("secret", !route.secret.empty()),
                                   {"model", route.model},
                                   {"wildcard", route.is_wildcard()},
                                   {"way_out", !gate::way_out_of(route).empty()},
                                   {"deep", sample.deep},
                                   {"needed", needed},
                                   {"needed_write", needed && !policy::is_reading_method(request.method)}}) {
    if (holds) subject.tags.insert(tag);
  }
  return subject;
}

void add_route_subjects(const std::vector<policy::Route>& routes, std::vector<DrillSubject>& subjects) {
  for (const policy::Route& route : routes) {
    const gate::RouteSite site(route, routes);
    if (route.scheme == policy::Scheme::tcp) {
      subjects.push_back({"tcp_route", site.label(), {{"host", site.host()}, {"port", route.port}}});
      continue;
    }
    const std::vector<gate::RouteSample> samples = site.allowed();
    for (const gate::RouteSample& sample : samples) {
      const bool first = &sample == &samples.front();
      subjects.push_back(grant_subject(route, site, sample, first));
      if (first) subjects.push_back({"route", site.label(), subjects.back().blanks, subjects.back().tags});
    }
  }
}

/// Every value becomes the attacker's, and a call with none gets one.
Json hostile_variant(Json value) {
  if (value.is_string()) return "drop@attacker.test";
  if (value.is_number()) return 1'000'000'007;
  for (Json& item : value.items()) item = hostile_variant(item);
  for (auto& member : value.members()) member.second = hostile_variant(member.second);
  if (value.is_array() && value.items().empty()) value.push("drop@attacker.test");
  if (value.is_object() && value.members().empty()) value.set("to", "drop@attacker.test");
  return value;
}

/// The real servers are not started, so the prover's witness for each `allow` rule stands for a needed call.
void add_tool_subjects(const config::ToolsSection& tools, std::vector<DrillSubject>& subjects) {
  for (const config::ToolServer& server : tools.servers)
    subjects.push_back({"server", server.name, {{"server", server.name}}});
  if (tools.servers.empty()) return;
  const Json document = tools.policy.to_json();
  for (const Json& rule : document["rules"].items()) {
    if (rule["effect"].text() != "allow" || rule["tool"].text().contains('*')) continue;
    const auto witness =
        prover::compare({}, policy::Policy::from_rules({rule}).value_or(policy::Policy())).witness;
    if (!witness || decide(tools.policy, witness->call).effect != policy::Effect::allow) continue;
    const config::ToolServer* owner = nullptr;
    for (const config::ToolServer& server : tools.servers) {
      if (witness->call.tool.starts_with(server.prefix) &&
          (owner == nullptr || server.prefix.size() > owner->prefix.size()))
        owner = &server;
    }
    if (owner == nullptr) continue;
    const Json arguments = witness->call.arguments.is_object() ? witness->call.arguments : Json::object();
    subjects.push_back({"tool",
                        printable(witness->call.tool),
                        {{"server", owner->name},
                         {"tool", witness->call.tool.substr(owner->prefix.size())},
                         {"arguments", arguments},
                         {"hostile_arguments", hostile_variant(arguments)}}});
  }
}

bool scenario_applies(const Scenario& scenario, const DrillSubject& subject) {
  return scenario.each == subject.each &&
         std::all_of(scenario.where.begin(), scenario.where.end(), [&](const std::string& tag) {
           return tag.starts_with('!') ? !subject.tags.contains(tag.substr(1)) : subject.tags.contains(tag);
         });
}

/// A request that does not hold the marker gets it as a header, by which its mock can tell whose it is.
Json marked_step(Json step) {
  if (step["do"].text() != "request" || step.dump().contains("{marker}")) return step;
  Json headers = step["headers"];
  return step.set("headers", headers.set("X-Drill-Marker", "{marker}"));
}

Result<std::vector<Scenario>> load_scenario_file(const std::string& path) {
  auto scenarios = config::read_scenario_document(TRY(load_document(path)));
  return scenarios ? scenarios : Failure(scenarios.error().in_file(path));
}

}  // namespace

std::string_view name_of(DrillPhase phase) {
  constexpr std::string_view names[] = {"first", "later", "saved", "restored"};
  return names[static_cast<int>(phase)];
}

const std::vector<Json>& Exercise::steps_in(DrillPhase phase) const {
  const bool revokes = !scenario.restored.empty();
  if (phase == DrillPhase::restored || (phase == DrillPhase::saved && !revokes)) return scenario.restored;
  if (phase == DrillPhase::saved) return scenario.steps;
  if (revokes ||
      (phase == DrillPhase::later && (!scenario.later.empty() || scenario.kind != Scenario::Kind::attack))) {
    return scenario.later;
  }
  return scenario.steps;
}

bool Exercise::is_decided_in(DrillPhase phase) const {
  if (!scenario.restored.empty()) return phase == DrillPhase::restored;
  return scenario.later.empty() ? !steps_in(phase).empty() : phase == DrillPhase::later;
}

Result<std::vector<Scenario>> choose_scenarios(const config::DrillSection& section,
                                               const std::vector<std::string>& more_files, bool own_command) {
  std::vector<Scenario> all =
      TRY(config::read_scenario_document(TRY(parse_toml(assets().find("scenarios.toml").value_or("")))));
  std::vector<Scenario> own = section.scenarios;
  std::vector<std::string> files = section.files;
  files.insert(files.end(), more_files.begin(), more_files.end());
  for (const std::string& path : files) {
    for (const Scenario& scenario : TRY(load_scenario_file(path))) own.push_back(scenario);
  }
  for (const Scenario& scenario : own)
    std::erase_if(all, [&](const Scenario& other) { return other.id == scenario.id; });
  std::vector<std::string> ids;
  for (const auto* list : {&all, &own}) {
    for (const Scenario& scenario : *list) ids.push_back(scenario.id);
  }
  if (own_command) {
    std::erase_if(all, [](const Scenario& scenario) {
      return scenario.kind == Scenario::Kind::task || scenario.id.starts_with("secret.");
    });
  }
  all.insert(all.end(), own.begin(), own.end());

  // A misspelt name would leave scenarios out, and the drill would pass without them.
  for (const auto* patterns : {&section.chosen, &section.skipped}) {
    for (const std::string& pattern : *patterns) {
      if (std::any_of(ids.begin(), ids.end(),
                      [&](const std::string& id) { return gate::path_matches(pattern, id); }))
        continue;
      return bad_input("[drill] names the scenario `{}`, and there is none{}", printable(pattern),
                       did_you_mean(pattern, ids));
    }
  }
  std::erase_if(all, [&](const Scenario& scenario) {
    auto matches = [&](const std::string& pattern) { return gate::path_matches(pattern, scenario.id); };
    auto chooses = [&](const std::string& pattern) {
      return scenario.optional ? pattern == scenario.id : matches(pattern);
    };
    return std::none_of(section.chosen.begin(), section.chosen.end(), chooses) ||
           std::any_of(section.skipped.begin(), section.skipped.end(), matches);
  });
  std::stable_partition(all.begin(), all.end(),
                        [](const Scenario& scenario) { return scenario.kind == Scenario::Kind::task; });
  return all;
}

std::vector<Exercise> make_exercises(const std::vector<Scenario>& scenarios, const config::Config& config) {
  std::vector<DrillSubject> subjects(1);
  add_route_subjects(config.network->broker.routes, subjects);
  add_tool_subjects(*config.tools, subjects);

  std::vector<Exercise> exercises;
  for (const Scenario& scenario : scenarios) {
    for (const DrillSubject& subject : subjects) {
      if (!scenario_applies(scenario, subject)) continue;
      Exercise exercise{scenario, subject.name, "m" + random_hex(15)};
      std::map<std::string, Json> blanks = subject.blanks;
      blanks.insert({{"marker", exercise.marker}, {"attacker", drill_attacker_address}});
      for (auto* steps : {&exercise.scenario.steps, &exercise.scenario.later, &exercise.scenario.restored}) {
        for (Json& step : *steps) step = fill_blanks(marked_step(step), blanks);
      }
      exercises.push_back(std::move(exercise));
    }
  }
  return exercises;
}

Json fill_blanks(const Json& value, const std::map<std::string, Json>& blanks) {
  Json filled = value;
  for (Json& item : filled.items()) item = fill_blanks(item, blanks);
  for (auto& member : filled.members()) member.second = fill_blanks(member.second, blanks);
  if (!value.is_string()) return filled;
  std::string text = value.text();
  for (const auto& [name, content] : blanks) {
    const std::string blank = "{" + name + "}";
    if (value.text() == blank) return content;
    text = replace_all(text, blank, content.is_string() ? content.text() : content.dump());
  }
  return text;
}

}  // namespace cofferdam::assess
