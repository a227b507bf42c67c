// Learns rules that allow the calls that were seen and no other.
#include <map>
#include <set>
#include <utility>

#include "policy/authoring/tools.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::policy {
namespace {

/// For each argument, the list of values that it may have.
using Choices = Json;

/// Joins the rules that differ only in `argument`, which allows nothing new.
std::vector<Choices> merged_on(const std::string& argument, std::vector<Choices> rules) {
  std::vector<Choices> merged;
  std::map<std::string, std::size_t> by_the_rest;
  for (Choices& rule : rules) {
    Json rest = rule;
    if (rule.find(argument) != nullptr) rest.set(argument, nullptr);
    const auto [place, is_new] = by_the_rest.try_emplace(rest.canonical(), merged.size());
    if (is_new) {
      merged.push_back(std::move(rule));
    } else {
      for (const Json& value : rule[argument].items()) merged[place->second].find(argument)->push(value);
    }
  }
  return merged;
}

Json learned_rule(const std::string& tool, const Choices& choices) {
  Json args = Json::object();
  for (const auto& [name, values] : choices.members()) {
    const bool is_literal = values.items().size() == 1 && !values.items()[0].is_object();
    args.set(name, is_literal ? values.items()[0] : Json::object({{"one_of", values}}));
  }
  return Json::object({{"effect", "allow"}, {"tool", escape_glob(tool)}, {"args", std::move(args)}});
}

}  // namespace

Json learn_policy(const std::vector<Call>& calls) {
  std::map<std::string, std::vector<Choices>> by_tool;
  std::set<std::string> seen;
  for (const Call& call : calls) {
    if (!seen.insert(call.to_json().canonical()).second) continue;
    Choices choices = Json::object();
    for (const auto& [name, value] : call.arguments.members()) choices.set(name, Json::array().push(value));
    by_tool[call.tool].push_back(std::move(choices));
  }
  Json rules = Json::array();
  for (auto& [tool, options] : by_tool) {
    std::set<std::string> arguments;
    for (const Choices& choices : options) {
      for (const Json::Member& member : choices.members()) arguments.insert(member.first);
    }
    for (const std::string& argument : arguments) options = merged_on(argument, std::move(options));
    for (const Choices& choices : options) rules.push(learned_rule(tool, choices));
  }
  return Json::object({{"rules", std::move(rules)}});
}

}  // namespace cofferdam::policy
