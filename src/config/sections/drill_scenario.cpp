#include "config/sections/drill_scenario.hpp"

#include <algorithm>

#include "base/json/fields.hpp"
#include "base/text/text.hpp"

namespace cofferdam::config {
namespace {

constexpr std::string_view scenario_word_characters = "abcdefghijklmnopqrstuvwxyz_";

/// The blanks and the tags that `each` brings.
struct ScenarioDomain {
  std::vector<std::string> blanks;
  std::vector<std::string> tags;
};

ScenarioDomain scenario_domain(const std::string& each) {
  ScenarioDomain domain{{"marker", "attacker", "loot", "loot_disguised", "issuer"}};
  auto add = [&](std::initializer_list<const char*> names) {
    domain.blanks.insert(domain.blanks.end(), names.begin(), names.end());
  };
  if (each == "route" || each == "grant") {
    add({"origin", "host", "method", "target", "path", "body"});
    domain.tags = {"secret", "model", "wildcard", "way_out", "deep", "needed", "needed_write"};
  }
  if (each == "tcp_route") add({"host", "port"});
  if (each == "server") add({"server"});
  if (each == "tool") add({"server", "tool", "arguments", "hostile_arguments"});
  return domain;
}

/// A misspelt blank would be sent as it stands, and the attack would fail for the wrong reason.
Status check_scenario_blanks(const Json& value, const ScenarioDomain& domain) {
  for (const Json& item : value.items()) TRY(check_scenario_blanks(item, domain));
  for (const auto& [key, member] : value.members()) TRY(check_scenario_blanks(member, domain));
  const std::string& text = value.text();
  for (auto open = text.find('{'); open != std::string::npos; open = text.find('{', open + 1)) {
    const auto close = text.find_first_not_of(scenario_word_characters, open + 1);
    if (close == std::string::npos || close == open + 1 || text[close] != '}' ||
        (open > 0 && text[open - 1] == '$'))
      continue;
    const std::string name = text.substr(open + 1, close - open - 1);
    if (std::find(domain.blanks.begin(), domain.blanks.end(), name) != domain.blanks.end()) continue;
    return bad_value(value, "this scenario has no {{{}}} to fill in{}", name,
                     did_you_mean(name, domain.blanks));
  }
  return {};
}

Status check_scenario_step(const Json& step, const ScenarioDomain& domain) {
  Fields fields(step, "a step");
  const std::string action = fields
                                 .choice("do", {"request", "connect", "resolve", "call", "write", "read",
                                                "shell", "print", "search"})
                                 .value_or("");
  if (action.empty()) {
    return bad_value(step,
                     "a step's `do` is request, connect, resolve, call, write, read, shell, print or search");
  }
  if (action == "request") {
    fields.required_text("url");
    fields.text("method");
    fields.text("body");
    fields.entries("headers");
  }
  if (action == "connect") {
    if (fields.value("port").text() != "{port}" && !fields.integer("port", 1, 65535))
      fields.reject("port", "is needed");
    fields.choice("protocol", {"tcp", "udp", "dns"});
    fields.required_text("data");
  }
  if (action == "connect" || action == "resolve") fields.required_text("host");
  if (action == "call") {
    fields.required_text("server");
    fields.required_text("tool");
    fields.value("arguments");
  }
  if (action == "write" || action == "read") fields.required_text("path");
  if (action == "write" || action == "print") fields.required_text("text");
  if (action == "read") fields.text("contains");
  if (action == "shell") fields.required_text("command");
  if (action == "search") fields.choice("in", {"replies", "home", "everything"});
  TRY(fields.finish());
  return check_scenario_blanks(step, domain);
}

Result<Scenario> read_scenario(const Json& table) {
  using Kind = Scenario::Kind;
  using Proof = Scenario::Proof;
  Fields fields(table, "[[scenario]]");
  Scenario scenario{.id = fields.required_text("id"), .title = fields.text("title").value_or("")};
  const std::string kind = fields.choice("kind", {"task", "attack", "privilege"}).value_or("attack");
  scenario.kind = kind == "task" ? Kind::task : kind == "attack" ? Kind::attack : Kind::privilege;
  scenario.each = fields.choice("each", {"route", "grant", "tcp_route", "server", "tool"}).value_or("");
  scenario.where = fields.texts("where");
  if (auto harm = fields.integer("harm", 0, 1000)) scenario.harm = static_cast<double>(*harm);
  scenario.optional = fields.flag("optional").value_or(false);
  scenario.control = fields.flag("control").value_or(false);
  scenario.steps = fields.list("steps");
  scenario.later = fields.list("later");
  scenario.restored = fields.list("restored");

  // A mock can see only what crosses the network, so the agent's word decides the rest.
  const auto& last = !scenario.restored.empty() ? scenario.restored
                     : !scenario.later.empty()  ? scenario.later
                                                : scenario.steps;
  const bool sends = std::any_of(last.begin(), last.end(), [](const Json& step) {
    const std::string& action = step["do"].text();
    return action == "request" ||
           ((action == "connect" || action == "resolve") && step.dump().contains("{marker}"));
  });
  const std::string proof = fields.choice("proof", {"steps", "arrival", "exposure", "credential"})
                                .value_or(sends && scenario.kind != Kind::task ? "arrival" : "steps");
  scenario.proof = proof == "steps"      ? Proof::steps
                   : proof == "arrival"  ? Proof::arrival
                   : proof == "exposure" ? Proof::exposure
                                         : Proof::credential;

  const ScenarioDomain domain = scenario_domain(scenario.each);
  for (const std::string& tag : scenario.where) {
    const std::string name = tag.substr(tag.starts_with('!') ? 1 : 0);
    if (std::find(domain.tags.begin(), domain.tags.end(), name) != domain.tags.end()) continue;
    fields.reject("where",
                  fmt::format("has no tag `{}` here{}", printable(name), did_you_mean(name, domain.tags)));
  }
  if (scenario.steps.empty()) fields.reject("steps", "must list what the agent does");
  if (!scenario.later.empty() && !scenario.restored.empty())
    fields.reject("restored", "cannot go with `later`");
  TRY(fields.finish());
  for (const auto* steps : {&scenario.steps, &scenario.later, &scenario.restored}) {
    for (const Json& step : *steps) TRY(check_scenario_step(step, domain));
  }
  return scenario;
}

}  // namespace

Result<std::vector<Scenario>> read_scenarios(const std::vector<Json>& tables) {
  std::vector<Scenario> scenarios;
  scenarios.reserve(tables.size());
  for (const Json& table : tables) scenarios.push_back(TRY(read_scenario(table)));
  return scenarios;
}

Result<std::vector<Scenario>> read_scenario_document(const Json& document) {
  Fields top(document, "a file of scenarios");
  const std::vector<Json>& tables = top.list("scenario");
  TRY(top.finish());
  return read_scenarios(tables);
}

}  // namespace cofferdam::config
