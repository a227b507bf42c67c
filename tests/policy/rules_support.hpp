// Short ways to write policies and calls in a test, and seeded random ones.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "policy/rules/policy.hpp"
#include "support/testing.hpp"

namespace cofferdam::policy {

/// `rules` is the JSON between the brackets of the list.
inline Result<Policy> try_rules(const std::string& rules) {
  return Policy::parse(
      must(parse_json("{\"rules\": [" + rules + "]}", {.max_depth = 512, .track_lines = true})));
}

inline Policy policy_of(const std::string& rules) {
  return must(try_rules(rules));
}

/// A rule for the tool `t`, with more members from `rest`.
inline std::string rule_for_t(const std::string& effect, const std::string& rest = "") {
  return R"({"effect": ")" + effect + R"(", "tool": "t")" + (rest.empty() ? "" : ", " + rest) + "}";
}

inline std::string_view answer_of(const Policy& policy, const std::string& arguments,
                                  const Facts& facts = {}) {
  return name_of(decide(policy, "t", json(arguments), facts).effect);
}

/// Rules and calls over so few names and values that they meet often.
class RandomRules {
 public:
  explicit RandomRules(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t bound) { return random_() % bound; }
  std::string pick(const std::vector<std::string>& options) { return options[below(options.size())]; }

  static std::vector<std::string> values() {
    return {"null",
            "true",
            "false",
            "-1",
            "0",
            "0.5",
            "1",
            "2",
            "3",
            "6",
            R"("")",
            R"("a")",
            R"("b")",
            R"("ab")",
            R"("ba")",
            R"("aab")",
            R"("c")",
            "[]",
            "[1]",
            R"(["a"])",
            "[1, 1]",
            "[1, 2]",
            R"(["a", "b"])",
            R"([2, "a"])",
            "[0, 1, 2]",
            "[[]]",
            "{}",
            R"({"a": 1})",
            R"({"b": "a"})",
            R"({"a": "a", "b": 2})",
            R"({"c": null})"};
  }

  std::string schema(int depth) {
    if (below(12) == 0) return pick({"true", "false"});
    std::vector<std::string> keywords = {keyword(depth), keyword(depth)};
    const auto name = [](const std::string& text) { return text.substr(0, text.find(':')); };
    if (below(2) == 0 || name(keywords[0]) == name(keywords[1])) return "{" + keywords[0] + "}";
    return "{" + keywords[0] + ", " + keywords[1] + "}";
  }

  std::string rule(bool with_state) {
    const std::string effect = pick({"allow", "allow", "allow", "ask", "forbid"});
    std::string text =
        R"({"effect": ")" + effect + R"(", "tool": ")" + pick({"t", "t", "t", "u", "*", "t*"}) + "\"";
    const std::size_t form = below(5);
    if (form < 2) text += R"(, "schema": {"properties": {"x": )" + schema(2) + "}}";
    if (form == 2) text += R"(, "args": {"x": )" + short_form() + "}";
    if (form == 3) text += R"(, "other_args": true, "args": {"y": 1, "x": )" + short_form() + "}";
    if (below(8) == 0) text += R"(, "when": ")" + pick({"tainted", "untainted"}) + "\"";
    if (effect == "ask" && below(3) == 0) text += R"(, "fallback": true)";
    if (with_state && effect != "forbid" && below(2) == 0)
      text += R"(, "max_uses": )" + pick({"0", "1", "1", "2"});
    if (with_state && below(3) == 0) text += R"(, "id": "shared")";
    return text + "}";
  }

  std::vector<std::string> rules(std::size_t most, bool with_state = false) {
    std::vector<std::string> list(1 + below(most));
    for (std::string& text : list) text = rule(with_state);
    return list;
  }

  static std::vector<Call> calls() {
    std::vector<Call> all;
    for (const char* tool : {"t", "u", "tt"}) {
      all.push_back({tool, Json::object()});
      for (const std::string& value : values()) {
        all.push_back({tool, json(R"({"x": )" + value + "}")});
        all.push_back({tool, json(R"({"y": 1, "x": )" + value + "}")});
      }
    }
    return all;
  }

 private:
  std::string keyword(int depth) {
    const std::vector<std::string> flat = {
        R"("type": ")" + pick({"string", "integer", "number", "array", "object", "boolean"}) + "\"",
        R"("enum": [)" + pick(values()) + ", " + pick(values()) + "]",
        R"("const": )" + pick(values()),
        pick({R"("minimum": )", R"("maximum": )", R"("exclusiveMinimum": )", R"("multipleOf": )"}) +
            pick({"0.5", "1", "2", "3"}),
        pick({R"("minLength": )", R"("maxLength": )", R"("minItems": )", R"("maxItems": )",
              R"("minProperties": )", R"("maxProperties": )"}) +
            pick({"0", "1", "2"}),
        R"("pattern": ")" + pick({"a", "^a", "b$", "^a*b?$", "^[ab]{2}$"}) + "\"",
        pick({R"("uniqueItems": true)", R"("required": ["a"])"})};
    if (depth == 0 || below(2) == 0) return pick(flat);
    const std::string first = schema(depth - 1);
    const std::string second = schema(depth - 1);
    return pick({pick({R"("not": )", R"("items": )", R"("contains": )", R"("additionalProperties": )",
                       R"("propertyNames": )"}) +
                     first,
                 pick({R"("anyOf": [)", R"("allOf": [)", R"("oneOf": [)", R"("prefixItems": [)"}) + first +
                     ", " + second + "]",
                 pick({R"("properties": {"a": )", R"("patternProperties": {"[ab]": )",
                       R"("dependentSchemas": {"a": )"}) +
                     first + "}",
                 R"("if": )" + first + R"(, "then": )" + second});
  }

  std::string short_form() {
    return pick({"1", R"("a")", "[1]", R"({"any": true})", R"({"min": 0, "max": 2})", R"({"glob": "a*"})",
                 R"({"regex": "a?b"})", R"({"one_of": [1, "a"]})", R"({"each": {"min": 1}})",
                 R"({"optional": true, "max": 1})", R"({"fields": {"a": 1}})", R"({"not": "a"})"});
  }

  std::mt19937 random_;
};

}  // namespace cofferdam::policy
