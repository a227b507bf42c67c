#include "gateway/guards/hook.hpp"

#include <algorithm>

#include "base/embedded.hpp"
#include "base/text/text.hpp"
#include "base/worker/worker.hpp"
#include "gateway/guards/secret_watch.hpp"
#include "gateway/mcp/methods.hpp"
#include "policy/shell/parts.hpp"

namespace cofferdam::gateway {

EmbeddedFiles assets();

namespace {

constexpr std::string_view before_tool_event = "PreToolUse";
constexpr std::string_view after_tool_event = "PostToolUse";

Json answer_before_tool(const policy::Call& call, const Services& services, const HookOptions& options) {
  authority::Authority& authority = services.authority;
  const policy::Decision decision =
      options.from_sandbox ? authority.decide(call) : authority.decide_leaving_ask(call);
  // Now, because the event that follows a call does not come if the call fails.
  if (decision.effect != policy::Effect::deny && !options.trusted.contains(call.tool)) {
    authority.taint("tool " + call.tool);
  }
  if (decision.effect == policy::Effect::allow) return {};
  const std::string_view lead =
      decision.effect == policy::Effect::ask ? "Cofferdam asks" : "Cofferdam denied this call";
  const Json output =
      Json::object({{"hookEventName", before_tool_event},
                    {"permissionDecision", policy::name_of(decision.effect)},
                    {"permissionDecisionReason", fmt::format("{}: {}", lead, decision.reason)}});
  return Json::object({{"hookSpecificOutput", output}});
}

void take_tool_response(const HookEvent& event, const Services& services, const HookOptions& options) {
  if (watches_secrets(services)) note_secrets_seen(services, event.response.dump(), event.call.tool);
  const bool trusted = options.trusted.contains(event.call.tool);
  // Outside a run the trusted text goes into a file, so it is kept only if a rule needs it.
  const bool vouches = !options.from_sandbox && services.authority.policy().uses_provenance();
  services.authority.finish_call(event.call, trusted && !vouches ? Json() : event.response, trusted);
}

/// With the descriptor to read it from.
struct ParseHook : Done {
  static constexpr std::string_view verb = "parse";
  using Reply = HookEvent;
};

Status serve_hook_events(const Channel& parent) {
  return serve_requests<std::variant<ParseHook>>(
      parent, [](const ParseHook&, const std::vector<Fd>& input) -> Result<HookEvent> {
        return parse_hook_event(TRY(read_all(input.at(0).get(), max_message_size)));
      });
}

COFFERDAM_WORKER hook_job{"cofferdam-hook", serve_hook_events};

}  // namespace

Result<HookEvent> parse_hook_event(std::string_view text) {
  const Result<Json> parsed = parse_json(text);
  if (!parsed) return Failure(parsed.error().within("the hook's input is not JSON"));
  const Json& input = *parsed;
  HookEvent event{.name = input["hook_event_name"].text(), .session = input["session_id"].text()};
  if (event.name.empty()) return bad_input("the hook's input has no `hook_event_name`");
  if (event.name == "UserPromptSubmit") event.prompt = input["prompt"].text();
  if (event.name != before_tool_event && event.name != after_tool_event) return event;

  const std::string& tool = input["tool_name"].text();
  if (!is_acceptable_tool_name(tool)) return bad_input("the hook's input has no usable `tool_name`");
  if (!input["tool_input"].is_object()) return bad_input("`tool_input` must be an object");
  event.call = {tool, TRY(parse_json(input["tool_input"].dump(), {.refuse_case_twins = true}))};
  if (event.name == before_tool_event) event.parts = policy::parts_of(event.call, input["cwd"].text());
  event.response = input["tool_response"];
  return event;
}

Result<HookEvent> read_hook_event(int input) {
  return TRY(Worker::start(hook_job))->call(ParseHook(), {input});
}

Json answer_hook(const HookEvent& event, const Services& services, const HookOptions& options) {
  if (!event.prompt.empty()) services.authority.take_prompt(event.prompt);
  const auto serves_it = [&](const std::string& server) {
    return event.call.tool.starts_with("mcp__" + server + "__");
  };
  if (!event.is_about_tool() ||
      std::any_of(options.gateway_servers.begin(), options.gateway_servers.end(), serves_it)) {
    return {};
  }
  if (event.name == before_tool_event)
    return answer_before_tool(policy::with_parts(services.authority.policy(), event.call, event.parts),
                              services, options);
  take_tool_response(event, services, options);
  return {};
}

std::vector<Json> claude_code_tools() {
  return parse_json(assets().find("claude_code_tools.json").value_or("")).value_or(Json()).items();
}

}  // namespace cofferdam::gateway
