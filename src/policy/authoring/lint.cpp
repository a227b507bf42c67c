#include <algorithm>
#include <map>
#include <utility>

#include "base/text/lookalikes.hpp"
#include "base/text/text.hpp"
#include "base/text/word_list.hpp"
#include "policy/authoring/tool_shape.hpp"
#include "policy/authoring/tools.hpp"
#include "policy/conditions/later.hpp"
#include "policy/rules/layer.hpp"
#include "policy/shell/parts.hpp"

namespace cofferdam::policy {
namespace {

/// Whether a schema lists every argument that its tool takes.
bool lists_its_arguments(const Json& schema) {
  const Json& others = schema["additionalProperties"];
  const bool takes_others =
      others.is_true() || others.is_object() || schema.find("patternProperties") != nullptr;
  const bool is_composed =
      schema.find("allOf") || schema.find("anyOf") || schema.find("oneOf") || schema.find("$ref");
  return !takes_others && !is_composed && (schema["properties"].is_object() || others.is_bool());
}

/// The top-level arguments that a condition mentions.
void collect_argument_names(const Condition& condition, std::set<std::string>& names) {
  if (condition.kind == Condition::Kind::member || condition.kind == Condition::Kind::required)
    names.insert(condition.name);
  if (condition.kind != Condition::Kind::all && condition.kind != Condition::Kind::any &&
      condition.kind != Condition::Kind::negation)
    return;
  for (const ConditionPtr& part : condition.parts) collect_argument_names(*part, names);
}

/// The JSON Schema type that a short-form condition is about, if that is plain.
std::string type_expected_by(const Json& condition) {
  if (condition.is_string() || condition.find("glob") || condition.find("regex") || condition.find("under") ||
      condition.find("url") || condition.find("beneath")) {
    return "string";
  }
  if (condition.is_number() || condition.find("min") || condition.find("max")) return "number";
  if (condition.is_array() || condition.find("each") || condition.find("min_items") ||
      condition.find("max_items"))
    return "array";
  if (condition.is_bool()) return "boolean";
  return condition.find("fields") != nullptr ? "object" : "";
}

bool has_bare_dot(std::string_view regex) {
  const CharSet word = CharSet::word();
  bool in_class = false;
  for (std::size_t at = 0; at + 1 < regex.size(); ++at) {
    if (regex[at] == '\\') {
      ++at;
      continue;
    }
    if (regex[at] == '[' || regex[at] == ']') in_class = regex[at] == '[';
    if (in_class || at == 0 || regex[at] != '.') continue;
    if (word.contains(static_cast<unsigned char>(regex[at - 1])) &&
        word.contains(static_cast<unsigned char>(regex[at + 1])))
      return true;
  }
  return false;
}

class RuleLinter {
 public:
  RuleLinter(const Rule& rule, std::vector<Finding>& findings) : rule_(rule), findings_(findings) {}

  void check_alone() {
    for (const Json::Member& argument : rule_.written["args"].members()) check_short_form(argument.second);
    const Json& schema = rule_.written["schema"];
    check_schema(schema);
    if (grants() && schema["properties"].is_object() && schema.find("additionalProperties") == nullptr) {
      warn("the schema lets unnamed arguments ride along; add `\"additionalProperties\": false`");
    }
    if (!grants()) {
      check_lookalikes(rule_.written["args"]);
      check_lookalikes(schema);
    }
    if (rule_.condition->is_never() || rule_.max_uses == 0U) warn("the rule lets no call through");
  }

  void check_against(const Layer& layer) {
    if (!grants() || rule_.tool_pattern) return;
    layer.for_tool(rule_.tool_prefix, [&](const Rule& other) {
      if (other.effect == Effect::allow || other.is_fallback || other.when_tainted ||
          !other.condition->is_always())
        return;
      warn(fmt::format("the rule never decides, because {} wins for every call of its tool", other.name));
    });
  }

  void check_against(const std::vector<Json>& tools) {
    std::vector<const Json*> named;
    for (const Json& tool : tools) {
      if (rule_.names(tool["name"].text())) named.push_back(&tool);
    }
    if (named.empty()) {
      std::vector<std::string> names;
      names.reserve(tools.size());
      for (const Json& tool : tools) names.push_back(tool["name"].text());
      return warn(fmt::format("no tool is called `{}`{}", rule_.written["tool"].text(),
                              did_you_mean(rule_.tool_prefix, names)));
    }
    std::set<std::string> arguments;
    collect_argument_names(*rule_.condition, arguments);
    for (const Json::Member& entry : rule_.written["args"].members()) arguments.insert(entry.first);
    for (const Json::Member& entry : rule_.written["schema"]["properties"].members())
      arguments.insert(entry.first);
    for (const Later& later : laters_in(rule_.written)) {
      if (std::ranges::none_of(tools, [&](const Json& tool) { return tool["name"].text() == later.tool; }))
        warn(fmt::format("`later` waits for a result of `{}`, and no tool is called so", later.tool));
    }
    arguments.erase(std::string(parts_argument));
    for (const std::string& argument : arguments) check_argument_exists(argument, named);
    for (const Json* tool : named) check_fit(*tool);
  }

  void warn(const std::string& message) { report(Finding::Level::warning, message); }

 private:
  [[nodiscard]] bool grants() const { return rule_.effect == Effect::allow; }
  void report(Finding::Level level, const std::string& message) {
    findings_.push_back({level, rule_.name, rule_.written.line(), printable(message, 600)});
  }

  void check_argument_exists(const std::string& argument, const std::vector<const Json*>& tools) {
    std::vector<std::string> known;
    for (const Json* tool : tools) {
      const Json& schema = (*tool)["inputSchema"];
      if (!lists_its_arguments(schema) || schema["properties"].find(argument) != nullptr) return;
      for (const Json::Member& entry : schema["properties"].members()) known.push_back(entry.first);
    }
    // A glob may be meant for tools that are not among these.
    report(rule_.tool_pattern ? Finding::Level::warning : Finding::Level::error,
           fmt::format("`{}` has no argument `{}`{}", rule_.written["tool"].text(), argument,
                       did_you_mean(argument, known)));
  }

  void check_fit(const Json& tool) {
    const Json& args = rule_.written["args"];
    for (const auto& [name, schema] : tool["inputSchema"]["properties"].members()) {
      const bool is_closed = grants() && args.is_object() && !rule_.written["other_args"].is_true();
      if (is_closed && args.find(name) == nullptr && is_required(tool, name)) {
        warn(fmt::format(
            "`{}` needs the argument `{}`, which the rule refuses; name it, with `any` if need be",
            tool["name"].text(), name));
      }
      const std::string expected = type_expected_by(args[name]);
      const std::set<std::string> taken = types_taken(schema);
      if (expected.empty() || taken.empty() || taken.contains(expected) ||
          (expected == "number" && taken.contains("integer")))
        continue;
      warn(fmt::format("the rule takes `{}` to be of type {}, but `{}` takes {}", name, expected,
                       tool["name"].text(), join({taken.begin(), taken.end()}, " or ")));
    }
  }

  void check_short_form(const Json& condition, bool stops_climbs = false) {
    stops_climbs = stops_climbs || condition.find("beneath") != nullptr ||
                   condition["not"].dump().contains(R"(/\\.\\.)");
    if (condition["min"].is_number() && condition["max"].is_number() &&
        compare_numbers(condition["min"], condition["max"]) > 0) {
      warn("`min` is above `max`, so no number passes");
    }
    if (condition["min_items"].to_int().value_or(0) > condition["max_items"].to_int().value_or(INT64_MAX))
      warn("`min_items` is above `max_items`, so no list passes");
    if (const Json* url = condition.find("url")) check_url(*url);
    if (grants()) {
      if (condition["beneath"].text() == "/") warn("`beneath` the root takes every absolute path");
      if (condition["regex"].text().contains("://"))
        warn("a pattern for a URL is easily got round; use `url`");
      check_glob(condition["glob"].text());
      check_regex(condition["regex"].text(), stops_climbs);
      if (condition.find("max") && !condition.find("min"))
        warn("`max` without `min` takes negative numbers too");
    }
    for (const char* key : {"each", "optional"}) {
      if (const Json* inner = condition.find(key)) check_short_form(*inner);
    }
    for (const Json& option : condition["any_of"].items()) check_short_form(option, stops_climbs);
    for (const Json::Member& field : condition["fields"].members()) check_short_form(field.second);
    check_schema(condition["schema"]);
  }

  void check_lookalikes(const Json& value) {
    if (const std::string_view found = lookalike_in(value.text()); !found.empty())
      warn(fmt::format("`{}` holds {}, so it misses the same words as they are typed", value.text(), found));
    for (const Json& item : value.items()) check_lookalikes(item);
    for (const auto& [key, member] : value.members()) {
      if (!member.is_string() || !lists_word("title description $comment", key)) check_lookalikes(member);
    }
  }

  void check_url(const Json& url) {
    if (!grants()) {
      if (url.find("query") != nullptr) warn("`query` has no effect in a rule that restricts");
      return;
    }
    for (const std::string& host :
         url["host"].is_string() ? std::vector{url["host"].text()} : url["host"].texts()) {
      if (host == "*" || (host.starts_with("*.") && std::ranges::count(host, '.') == 1))
        warn(fmt::format("the host `{}` takes anybody's server, and a URL can carry data there", host));
    }
  }

  void check_glob(const std::string& text) {
    const std::vector<std::string> pieces = Glob::parse(text).pieces;
    if (pieces.size() < 2) return;
    const std::size_t scheme_end = pieces[0].find("://");
    const std::string_view host =
        std::string_view(pieces[0]).substr(scheme_end == std::string::npos ? 0 : scheme_end + 3);
    std::string filler;
    if (text.contains('@') && !pieces[0].contains('@')) {
      filler = "x@evil.test,y";
    } else if (!host.contains('/') && !host.contains(' ') && host.contains('.') && !host.ends_with('.')) {
      filler = ".evil.test";
    } else if (host.empty() && pieces[1].starts_with('.') &&
               (scheme_end != std::string::npos || pieces[1].rfind('.') > 0)) {
      filler = "evil.test/x";
    }
    if (filler.empty()) return;
    warn(fmt::format("`{}` also takes `{}`, since `*` takes any characters; use `{}`", text,
                     join(pieces, filler), scheme_end == std::string::npos ? "regex" : "url"));
  }

  void check_regex(const std::string& regex, bool stops_climbs) {
    if (has_bare_dot(regex))
      warn(fmt::format("a `.` in `{}` takes any character; write `\\.` for a dot", regex));
    if (!stops_climbs && regex.starts_with('/') && (regex.contains(".*") || regex.contains(".+"))) {
      warn(fmt::format("`{}` also takes paths that climb out with `..`; use `beneath` or `glob`", regex));
    }
    if (regex.contains(".*@") || regex.contains(".+@")) {
      warn(fmt::format("`{}` also takes a list such as `x@evil.test,y@...`; name the characters before `@`",
                       regex));
    }
  }

  void check_schema(const Json& schema) {
    const std::string& pattern = schema["pattern"].text();
    if (grants() && !pattern.empty() && !(pattern.starts_with('^') && pattern.ends_with('$'))) {
      warn(fmt::format("the pattern `{}` may match just a part of the value; put it between `^` and `$`",
                       pattern));
    }
    if (schema["format"].is_string()) warn("`format` is an annotation and is not enforced; use `pattern`");
    for (const char* keyword : {"pattern", "maximum", "minimum", "maxLength", "items"}) {
      if (!grants() || schema.find(keyword) == nullptr || schema.find("type") != nullptr) continue;
      warn(fmt::format("without `type`, a value of another type passes `{}`", keyword));
    }
    for (const Json::Member& property : schema["properties"].members()) check_schema(property.second);
    for (const char* keyword : {"items", "additionalProperties"}) {
      if (const Json* inner = schema.find(keyword)) check_schema(*inner);
    }
  }

  const Rule& rule_;
  std::vector<Finding>& findings_;
};

}  // namespace

Json Finding::to_json() const {
  return Json::object({{"level", level == Level::error ? "error" : "warning"},
                       {"rule", rule},
                       {"line", line},
                       {"message", message}});
}

std::vector<Finding> lint(const Policy& policy, const std::vector<Json>& tools) {
  std::vector<Finding> findings;
  for (const Layer* layer : {&policy.organisation(), &policy.task()}) {
    std::map<std::string, const Rule*> seen;
    for (const Rule& rule : layer->rules()) {
      RuleLinter linter(rule, findings);
      linter.check_alone();
      linter.check_against(*layer);
      if (layer != &policy.organisation()) linter.check_against(policy.organisation());
      if (!tools.empty()) linter.check_against(tools);
      const auto [first, is_new] = seen.try_emplace(rule.meaning(), &rule);
      if (!is_new) linter.warn(fmt::format("the rule repeats {}", first->second->name));
    }
  }
  return findings;
}

Status check_against_tools(const Policy& policy, const std::vector<Json>& tools) {
  std::vector<Finding> findings;
  for (const Json& tool : tools) {
    const std::vector<Json> only = {tool};
    for (const Layer* layer : {&policy.organisation(), &policy.task()}) {
      layer->for_tool(tool["name"].text(),
                      [&](const Rule& rule) { RuleLinter(rule, findings).check_against(only); });
    }
  }
  for (const Finding& finding : findings) {
    if (finding.level != Finding::Level::error) continue;
    Failure failure = bad_input("{}: {}", finding.rule, finding.message);
    failure.error().line = finding.line;
    return failure;
  }
  return {};
}

}  // namespace cofferdam::policy
