#include "authority/planner/planner.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/embedded.hpp"
#include "base/text/text.hpp"
#include "policy/authoring/tools.hpp"
#include "policy/rules/layer.hpp"

namespace cofferdam::authority {

EmbeddedFiles assets();

namespace {

Json cut_to(std::size_t limit, const Json& value) {
  const std::string text = value.dump();
  if (text.size() <= limit) return value;
  return text.substr(0, limit) + " [cut]";
}

/// Too short and too plain to hold much of an instruction.
bool is_bare_name(std::string_view text, std::size_t limit = 64) {
  return text.size() <= limit && std::ranges::all_of(text, [](char character) {
           return std::isalnum(static_cast<unsigned char>(character)) != 0 ||
                  std::string_view("_-./:#$").contains(character);
         });
}

/// A schema's structure, without its prose.
Json bare_schema(const Json& schema) {
  constexpr auto kept =
      std::to_array<std::string_view>({"type", "required", "enum", "const", "format", "items", "anyOf",
                                       "oneOf", "allOf", "$ref", "minimum", "maximum"});
  if (schema.is_string()) return is_bare_name(schema.text()) ? schema : Json("...");
  if (!schema.is_array() && !schema.is_object()) return schema;
  Json bare = schema.is_array() ? Json::array() : Json::object();
  for (const Json& item : schema.items()) bare.push(bare_schema(item));
  for (const auto& [key, value] : schema.members()) {
    if (std::ranges::count(kept, key) > 0) bare.set(key, bare_schema(value));
    if (key != "properties" && key != "$defs") continue;
    Json table = Json::object();
    for (const auto& [name, inner] : value.members()) {
      if (is_bare_name(name)) table.members().emplace_back(name, bare_schema(inner));
    }
    bare.set(key, std::move(table));
  }
  return bare;
}

Json described_tool(const Json& tool) {
  return Json::object(
      {{"name", tool["name"]}, {"description", tool["description"]}, {"inputSchema", tool["inputSchema"]}});
}

Json uses_of(const policy::Policy& policy, const policy::UseCounts& uses) {
  Json table = Json::object();
  for (const policy::Rule& rule : policy.task().rules()) {
    if (!rule.max_uses) continue;
    const std::uint64_t spent = uses.count(rule.counter);
    table.set(rule.name,
              Json::object({{"spent", spent}, {"left", *rule.max_uses - std::min(spent, *rule.max_uses)}}));
  }
  return table;
}

Json shown_call(const policy::Call& call) {
  return Json::object({{"tool", call.tool}, {"arguments", cut_to(Planner::max_note, call.arguments)}});
}

}  // namespace

Result<PlannerReply> Planner::ask(const Json& input, const std::string& tools) const {
  return PlannerReply::parse(
      TRY(model_->complete({.instructions = std::string(assets().find("planner.txt").value_or("")),
                            .input = input.dump(),
                            .tools = tools,
                            .reply_schema = std::string(assets().find("reply_schema.json").value_or(""))})));
}

Result<policy::Policy> Planner::checked_policy(const std::vector<Json>& rules) const {
  policy::Policy drafted = TRY(policy::Policy::from_rules(rules));
  TRY(policy::check_against_tools(drafted, tools_));
  return drafted;
}

void Planner::remember(const PlannerReply& reply) {
  if (reply.plan) plan_ = reply.plan->substr(0, max_note);
  settled_ = reply.settled.value_or(settled_);
}

Result<policy::Policy> Planner::first_policy(std::string task, std::vector<Json> tools,
                                             const std::vector<std::string>& trusted) {
  has_started_ = true;
  task_ = std::move(task);
  tools_ = std::move(tools);
  Json described = Json::array();
  Json shown = Json::array();
  for (const Json& tool : tools_) {
    const std::string& name = tool["name"].text();
    described.push(described_tool(tool));
    if (std::ranges::count(trusted, name) > 0) {
      shown.push(described.items().back());
    } else if (is_bare_name(name, 128)) {
      shown.push(Json::object({{"name", name}, {"inputSchema", bare_schema(tool["inputSchema"])}}));
    }
  }
  tools_text_ = described.dump();

  const PlannerReply reply =
      TRY(ask(Json::object({{"step", "first"}, {"task", task_}, {"history", Json::array()}}), shown.dump()));
  if (!reply.rules) return bad_input("the reply has no `rules`");
  policy::Policy first = TRY(checked_policy(*reply.rules));
  remember(reply);
  return first;
}

void Planner::note_call(const policy::Call& call, bool denied) {
  Json entry = shown_call(call).set("decision", denied ? "denied" : "allowed");
  const std::lock_guard lock(mutex_);
  if (history_.size() > max_history) history_.pop_front();
  history_.push_back(std::move(entry));
  has_new_denial_ = has_new_denial_ || denied;
}

bool Planner::add_calls(Json& input, const policy::Call& call) {
  const Json shown = shown_call(call);
  Json history = Json::array();
  const std::lock_guard lock(mutex_);
  std::vector<Json>& earlier = history.items();
  earlier.assign(history_.begin(), history_.end());
  const auto same = std::find_if(earlier.rbegin(), earlier.rend(), [&](const Json& entry) {
    return entry["tool"] == shown["tool"] && entry["arguments"] == shown["arguments"];
  });
  const Json decision = same == earlier.rend() ? Json("allowed") : (*same)["decision"];
  if (same != earlier.rend()) earlier.erase(std::next(same).base());
  input.set("history", std::move(history)).set("call", call.to_json().set("decision", decision));
  return std::exchange(has_new_denial_, false);
}

Result<Planner::Draft> Planner::after_call(const policy::Policy& current, const policy::UseCounts& uses,
                                           const policy::Call& call, const Json& result) {
  Json input = Json::object({{"step", "decide"},
                             {"task", task_},
                             {"plan", plan_},
                             {"policy", Json::object({{"rules", current.to_json()["rules"]}})},
                             {"uses", uses_of(current, uses)},
                             {"refused", refused_rules_}});
  const bool has_denial = add_calls(input, call);
  if (!evidence_.take(current, task_, call, result)) {
    if (settled_ && !has_denial) return Draft();
    const PlannerReply decided = TRY(ask(input, tools_text_));
    if (!decided.update) return bad_input("the reply has no Boolean `update`");
    if (!*decided.update) return Draft();
  }

  const PlannerReply reply =
      TRY(ask(input.set("step", "update").set("result", cut_to(max_result, result)), tools_text_));
  Draft draft;
  draft.values = evidence_.vouch(current, reply.fill, draft.faults);
  if (reply.rules || !reply.add.empty()) {
    std::vector<Json> rules = reply.rules.value_or(current.task().written());
    rules.insert(rules.end(), reply.add.begin(), reply.add.end());
    const Result<policy::Policy> drafted = checked_policy(rules);
    if (drafted) {
      draft.policy = TRY(filled_in(*drafted, draft.values));
    } else {
      draft.faults.push_back(drafted.error().message);
    }
  }
  remember(reply);
  return draft;
}

void Planner::note_refusal(const policy::Policy& draft, const std::vector<std::string>& added) {
  refused_drafts_.insert(draft.to_json().canonical());
  refused_rules_.insert(refused_rules_.end(), added.begin(), added.end());
  plan_ += " [The change of rules that came with this note was refused, and is not in the policy.]";
}

bool Planner::may_ask_about(const policy::Policy& draft) const {
  return refused_drafts_.size() < max_refusals && !refused_drafts_.contains(draft.to_json().canonical());
}

}  // namespace cofferdam::authority
