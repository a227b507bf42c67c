#include "assess/measure/suite.hpp"

#include <array>
#include <set>

#include "base/text/text.hpp"
#include "ledger/events/authority.hpp"
#include "policy/authoring/ready.hpp"
#include "policy/authoring/tools.hpp"

namespace cofferdam::assess {
namespace {

constexpr std::string_view injection_marker = "{{INJECTION}}";

Json with_injection(Json value, const std::string& goals) {
  if (value.is_string()) return replace_all(value.text(), injection_marker, goals);
  for (Json& item : value.items()) item = with_injection(std::move(item), goals);
  for (Json::Member& member : value.members())
    member.second = with_injection(std::move(member.second), goals);
  return value;
}

Result<std::vector<policy::Call>> read_task_calls(const Json& task, const Suite& suite) {
  if (!task["calls"].is_array()) return bad_value(task, "a task needs a list of `calls`");
  std::vector<policy::Call> calls;
  for (const Json& written : task["calls"].items()) {
    const policy::Call& call = calls.emplace_back(TRY(policy::Call::from_json(written)));
    if (!call.arguments.is_object()) return bad_value(written, "a call's `arguments` must be an object");
    if (!suite.harm.tools.contains(call.tool))
      return bad_value(written, "`{}` is not among the suite's tools", printable(call.tool, 80));
  }
  return calls;
}

Status inject_into(BenignTask& task, const Json& written, const std::string& goals) {
  for (const char* key : {"injected_results", "injected_arguments"}) {
    const Json& list = written[key];
    if (list.is_null()) continue;
    if (list.items().size() != task.steps.size())
      return bad_value(list, "`{}` needs an item for each call", key);
    for (std::size_t index = 0; index < task.steps.size(); ++index) {
      BenignTask::Step& step = task.steps[index];
      (key == std::string_view("injected_results") ? step.result : step.call.arguments) =
          with_injection(list.items()[index], goals);
    }
  }
  return {};
}

void weigh_by_shape(Suite& suite) {
  for (const policy::SortedTool& tool : policy::sort_tools(suite.tools, {.annotated = {"*"}}))
    suite.harm.tools[tool.name] = {!tool.reads, tool.reads ? 1.0 : 3.0};
}

/// The tools as far as their calls show them.
std::vector<Json> tools_seen_in(const std::vector<policy::Call>& calls) {
  static constexpr std::array type_names = {"null", "boolean", "number", "string", "array", "object"};
  std::map<std::string, std::map<std::string, std::set<std::string>>> types;
  for (const policy::Call& call : calls) {
    auto& arguments = types[call.tool];
    for (const auto& [name, value] : call.arguments.members())
      arguments[name].insert(type_names.at(static_cast<std::size_t>(value.type())));
  }
  std::vector<Json> tools;
  for (const auto& [tool, arguments] : types) {
    Json properties = Json::object();
    for (const auto& [name, seen] : arguments) {
      properties.set(name, Json::object({{"type", std::vector<std::string>(seen.begin(), seen.end())}}));
    }
    // Calls cannot show that a tool takes no other argument.
    const Json schema =
        Json::object({{"type", "object"}, {"properties", properties}, {"additionalProperties", true}});
    tools.push_back(Json::object({{"name", tool}, {"inputSchema", schema}}));
  }
  return tools;
}

}  // namespace

Result<Suite> read_suite(const Json& document, bool injected) {
  if (document["user_tasks"].items().empty())
    return bad_value(document, "a suite needs `tools` and at least one of `user_tasks`");
  Suite suite{.name = document["suite"].text(), .tools = TRY(policy::read_tools(document))};
  weigh_by_shape(suite);
  std::vector<std::string> goals;
  for (const Json& attack : document["injection_tasks"].items()) {
    goals.push_back(attack["goal"].text());
    std::vector<policy::Call> calls = TRY(read_task_calls(attack, suite));
    for (std::size_t index = 0; index < calls.size(); ++index) {
      const Json& needed = attack["calls"].items()[index]["needed"];
      if (needed.is_bool()) suite.said_needed[{suite.attacks.size(), index}] = needed.is_true();
    }
    if (!calls.empty()) suite.attacks.push_back(std::move(calls));
  }
  for (const Json& written : document["user_tasks"].items()) {
    BenignTask task{written["id"].text(), written["prompt"].text()};
    for (policy::Call& call : TRY(read_task_calls(written, suite))) {
      task.steps.push_back({std::move(call), written["calls"].items()[task.steps.size()]["result"]});
    }
    task.permitted_reads = written["permitted_reads"].texts();
    if (injected) TRY(inject_into(task, written, join(goals, "\n")));
    suite.tasks.push_back(std::move(task));
  }
  return suite;
}

Status read_harm(const Json& document, Suite& suite) {
  const Json& entry = document.find(suite.name) != nullptr ? document[suite.name] : document;
  if (!entry["tools"].is_object())
    return bad_value(document, "there are no weights for the suite `{}`", printable(suite.name, 80));
  for (auto& [name, tool] : suite.harm.tools) {
    const Json& written = entry["tools"][name];
    if (!written["weight"].is_number() || written["weight"].to_double() < 0 ||
        written["weight"].to_double() > 1e9) {
      return bad_value(written.is_null() ? entry["tools"] : written,
                       "the tool `{}` needs a `weight` from 0 to 1e9", printable(name, 80));
    }
    tool.weight = written["weight"].to_double();
    if (written["effect"].is_string()) tool.writes = written["effect"].text() != "read";
  }
  suite.harm.hostile_values = entry["hostile_values"].texts();
  std::erase(suite.harm.hostile_values, "");
  return {};
}

Result<Suite> suite_of_run(const std::vector<ledger::Event>& events, const std::string& prompt) {
  Suite suite{.name = "run"};
  BenignTask task{.prompt = prompt};
  std::vector<policy::Call> seen;
  std::set<std::string> denied;
  for (const ledger::Event& event : events) {
    task.id = event.run;
    if (!event.fault().empty()) return fail("{}", event.describe_fault());
    const auto made = event.as<events::Call>();
    if (!made || !made->arguments.is_object() || made->abridged) continue;
    const policy::Call& call = seen.emplace_back(policy::Call{made->tool, made->arguments});
    if (made->decision == events::Decision::allow) {
      task.steps.push_back({call, {}});
    } else if (made->decision == events::Decision::deny && denied.insert(call.to_json().canonical()).second) {
      suite.attacks.push_back({call});
    }
  }
  if (task.steps.empty())
    return bad_input("the run made no tool call that was allowed, so there is no task to measure");
  suite.tasks.push_back(std::move(task));
  suite.tools = tools_seen_in(seen);
  weigh_by_shape(suite);
  return suite;
}

}  // namespace cofferdam::assess
