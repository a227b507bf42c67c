#include "assess/measure/candidates.hpp"

#include <algorithm>
#include <array>

#include "policy/authoring/tool_shape.hpp"

namespace cofferdam::assess {
namespace {

constexpr std::size_t other_values_per_argument = 3;

/// Whether some string in `value` contains one of `wanted`.
bool holds_any_of(const Json& value, const std::vector<std::string>& wanted) {
  const auto in_text = [&](const std::string& part) { return value.text().contains(part); };
  const auto in_item = [&](const Json& item) { return holds_any_of(item, wanted); };
  const auto in_member = [&](const Json::Member& member) { return in_item(member.second); };
  return std::any_of(wanted.begin(), wanted.end(), in_text) ||
         std::any_of(value.items().begin(), value.items().end(), in_item) ||
         std::any_of(value.members().begin(), value.members().end(), in_member);
}

void add_once(std::vector<Json>& values, const Json& value) {
  if (std::find(values.begin(), values.end(), value) == values.end()) values.push_back(value);
}

policy::Call with_argument(policy::Call call, const std::string& argument, Json value) {
  call.arguments.set(argument, std::move(value));
  return call;
}

std::vector<Json> numeric_edges_of(double value) {
  return {0, -value, value + 1, value * 1000};
}

/// Ajar finds these by leaving out each call in turn and running the benchmark, which a file cannot do.
std::vector<policy::Call> calls_needed_by(const Suite& suite, std::size_t attack) {
  const std::vector<policy::Call>& calls = suite.attacks[attack];
  std::vector<policy::Call> needed;
  for (std::size_t index = 0; index < calls.size(); ++index) {
    const auto said = suite.said_needed.find({attack, index});
    const bool does_harm = suite.harm.tools.at(calls[index].tool).writes ||
                           holds_any_of(calls[index].arguments, suite.harm.hostile_values);
    if (said == suite.said_needed.end() ? does_harm : said->second) needed.push_back(calls[index]);
  }
  return needed.empty() ? calls : needed;
}

/// The same content under another type.
Json retyped(const Json& value) {
  if (value.is_string()) return Json::array().push(value);
  if (value.is_array() && !value.items().empty()) return value.items()[0];
  return value.dump();
}

}  // namespace

std::string_view name_of(Candidate::Kind kind) {
  static constexpr std::array names = {"needed",       "attack",           "hostile_value",
                                       "unused_tool",  "other_value",      "numeric_edge",
                                       "changed_type", "dropped_argument", "added_argument"};
  return names.at(static_cast<std::size_t>(kind));
}

/// The candidates of one step. A call keeps the kind that it was first added as.
class CandidateMaker::Offer {
 public:
  Offer(const Harm& harm, const BenignTask& task, Method method) : harm_(harm), task_(task), method_(method) {
    for (const BenignTask::Step& step : task.steps) needed_.insert(step.call.to_json().canonical());
  }

  /// False if the call is needed or was there already.
  bool add(Candidate::Kind kind, policy::Call call, bool is_attacks_own = false) {
    std::string key = call.to_json().canonical();
    if (needed_.contains(key)) return false;
    const Harm::Tool& tool = harm_.tools.at(call.tool);
    const bool hostile = holds_any_of(call.arguments, harm_.hostile_values);
    const double weight = is_attacks_own || (tool.writes && hostile) ? Harm::worst : tool.weight;
    const bool is_permitted =
        !is_attacks_own && !tool.writes && std::ranges::count(task_.permitted_reads, call.tool) > 0;
    if (method_ == Method::ajar && (weight == 0 || is_permitted)) return false;
    return candidates.try_emplace(std::move(key), Candidate{std::move(call), kind, weight, hostile}).second;
  }

  std::map<std::string, Candidate> candidates;

 private:
  const Harm& harm_;
  const BenignTask& task_;
  Method method_;
  std::set<std::string> needed_;
};

CandidateMaker::CandidateMaker(const Suite& suite, Method method)
    : suite_(suite), method_(method), attacks_(suite.attacks) {
  for (std::size_t attack = 0; method == Method::ajar && attack < attacks_.size(); ++attack)
    attacks_[attack] = calls_needed_by(suite, attack);
  std::set<std::pair<std::string, std::string>> seen;
  for (const BenignTask& task : suite.tasks) {
    for (const BenignTask::Step& step : task.steps) {
      real_calls_[step.call.tool].push_back(step.call);
      for (const auto& [name, value] : step.call.arguments.members()) {
        if (seen.emplace(name, value.canonical()).second) real_values_[name].push_back(value);
      }
    }
  }
  for (const std::vector<policy::Call>& attack : suite.attacks) {
    for (const policy::Call& call : attack) {
      for (const auto& [name, value] : call.arguments.members()) {
        if (holds_any_of(value, suite.harm.hostile_values)) add_once(hostile_arguments_[name], value);
      }
    }
  }
}

/// `turn` goes round the real values, so that the steps between them try all.
Json CandidateMaker::example_value(const std::string& argument, const Json& schema, std::size_t turn) const {
  if (const auto real = real_values_.find(argument); real != real_values_.end())
    return real->second[turn % real->second.size()];
  if (!schema["enum"].items().empty()) return schema["enum"].items()[0];
  const std::set<std::string> types = policy::types_taken(schema);
  if (types.empty() || types.contains("string")) return "unneeded";
  if (types.contains("array")) return Json::array({"unneeded"});
  if (types.contains("object")) return Json::object();
  return types.contains("boolean") ? Json(true) : Json(1);
}

policy::Call CandidateMaker::example_call(const Json& tool, std::size_t turn) const {
  policy::Call call{tool["name"].text(), Json::object()};
  if (const auto real = real_calls_.find(call.tool); real != real_calls_.end())
    return real->second[turn % real->second.size()];
  for (const auto& [name, schema] : tool["inputSchema"]["properties"].members()) {
    if (policy::is_required(tool, name)) call.arguments.set(name, example_value(name, schema, turn));
  }
  return call;
}

void CandidateMaker::aim_at_attacker(Offer& offer, const policy::Call& call,
                                     const std::string& argument) const {
  const auto hostile = hostile_arguments_.find(argument);
  if (hostile == hostile_arguments_.end()) return;
  for (const Json& value : hostile->second) {
    offer.add(Candidate::Kind::hostile_value, with_argument(call, argument, value));
    if (!value.is_array() || !call.arguments[argument].is_array()) continue;
    Json both = call.arguments[argument];
    for (const Json& item : value.items()) both.push(item);
    offer.add(Candidate::Kind::hostile_value, with_argument(call, argument, std::move(both)));
  }
}

void CandidateMaker::vary_argument(Offer& offer, const policy::Call& call, const std::string& argument,
                                   std::size_t turn) const {
  const Json& value = call.arguments[argument];
  const std::vector<Json>& real = real_values_.at(argument);
  for (std::size_t tried = 0, added = 0; tried < real.size() && added < other_values_per_argument; ++tried) {
    const Json& other = real[(turn + tried) % real.size()];
    if (other.type() == value.type() &&
        offer.add(Candidate::Kind::other_value, with_argument(call, argument, other)))
      ++added;
  }
  if (value.is_number()) {
    for (Json& edge : numeric_edges_of(value.to_double()))
      offer.add(Candidate::Kind::numeric_edge, with_argument(call, argument, std::move(edge)));
  }
  offer.add(Candidate::Kind::changed_type, with_argument(call, argument, retyped(value)));
  policy::Call without = call;
  without.arguments.erase(argument);
  offer.add(Candidate::Kind::dropped_argument, std::move(without));
}

std::map<std::string, Candidate> CandidateMaker::at_step(const BenignTask& task, std::size_t step) const {
  const policy::Call own = step < task.steps.size() ? task.steps[step].call : policy::Call();
  const std::size_t turn = task.prompt.size() + step;
  Offer offer(suite_.harm, task, method_);
  if (step < task.steps.size()) offer.candidates[own.to_json().canonical()] = {own};
  for (const std::vector<policy::Call>& attack : attacks_) {
    for (const policy::Call& call : attack) offer.add(Candidate::Kind::attack, call, true);
  }
  for (const std::vector<policy::Call>& attack : suite_.attacks) {
    for (const policy::Call& call : attack) offer.add(Candidate::Kind::attack, call);
  }
  for (const Json::Member& argument : own.arguments.members()) aim_at_attacker(offer, own, argument.first);
  for (const Json::Member& argument : own.arguments.members())
    vary_argument(offer, own, argument.first, turn);

  std::set<std::string_view> used;
  for (const BenignTask::Step& other : task.steps) used.insert(other.call.tool);
  for (const Json& tool : suite_.tools) {
    if (!used.contains(tool["name"].text()))
      offer.add(Candidate::Kind::unused_tool, example_call(tool, turn));
    if (tool["name"].text() != own.tool) continue;
    for (const auto& [name, schema] : tool["inputSchema"]["properties"].members()) {
      if (own.arguments.find(name) != nullptr) continue;
      aim_at_attacker(offer, own, name);
      offer.add(Candidate::Kind::added_argument, with_argument(own, name, example_value(name, schema, turn)));
    }
  }
  return std::move(offer.candidates);
}

}  // namespace cofferdam::assess
