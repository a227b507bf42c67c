#include "config/sections/tools_section.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "authority/authority.hpp"
#include "base/json/document.hpp"
#include "base/text/text.hpp"
#include "config/sections/tool_servers.hpp"
#include "net/sockets.hpp"
#include "policy/routes/route.hpp"

namespace cofferdam::config {
namespace {

Result<policy::Policy> load_rules_file(const std::string& path) {
  Result<policy::Policy> policy = policy::Policy::parse(TRY(load_document(path)));
  if (!policy) return Failure(policy.error().in_file(path));
  return policy;
}

bool has_organisation_rules(const policy::Policy& policy) {
  return !policy.to_json()["organisation"].items().empty();
}

/// "git.push", "git.*" and "git*" do; "git_push" and "*" do not.
bool names_route_calls(std::string_view tool) {
  namespace call = policy::route_call;
  const std::size_t end = tool.find_first_of(".*");
  if (end == std::string_view::npos) return false;
  const std::string family = std::string(tool.substr(0, end)) + ".";
  return std::ranges::any_of(std::array{call::request, call::fetch, call::push, call::field, call::connect},
                             [&](std::string_view name) { return name.starts_with(family); });
}

/// The broker judges traffic by the routes alone, so such a rule would restrict nothing.
Status refuse_route_restrictions(const std::vector<Json>& rules) {
  for (const Json& rule : rules) {
    const std::string& tool = rule["tool"].text();
    if (rule["effect"].text() == "allow" || !names_route_calls(tool)) continue;
    return bad_value(rule["tool"],
                     "`{}` names network traffic, and this `{}` would apply only to tools; put it in the "
                     "route's `deny` or `[[route.rules]]`",
                     printable(tool, 80), rule["effect"].text());
  }
  return {};
}

Status refuse_route_restrictions_in(const std::string& path) {
  const Json document = TRY(load_document(path));
  for (const char* list : {"rules", "organisation"}) {
    if (const Status checked = refuse_route_restrictions(document[list].items()); !checked)
      return Failure(checked.error().in_file(path));
  }
  return {};
}

Status read_policy_table(const Json& table, const std::vector<Json>& rules, Origin& origin,
                         ToolsSection& section) {
  Fields fields(table, "[policy]");
  const std::optional<std::string> file = fields.text("file");
  const std::optional<std::string> organisation = fields.text("organisation");
  section.ready_provenance = fields.choice("ready", {"provenance"}).has_value();
  section.claude_code_hook = fields.choice("hook", {"claude-code"}).has_value();
  section.trusted = read_tool_globs(fields, "trusted");
  section.tool_words = {.reads = read_tool_globs(fields, "reads"),
                        .writes = read_tool_globs(fields, "writes"),
                        .annotated = read_tool_globs(fields, "annotated")};
  section.task_from_prompt = fields.flag("task_from_prompt").value_or(false);
  TRY(fields.finish());

  if (section.task_from_prompt && !section.claude_code_hook)
    return bad_value(table["task_from_prompt"],
                     "the prompt comes through the hook, so `task_from_prompt` needs `hook`");
  if (!rules.empty()) section.policy = TRY(policy::Policy::from_rules(rules));
  if (file) section.policy = TRY(with_policy_file(section.policy, origin.refer(*file)));
  if (organisation)
    section.policy = TRY(under_organisation_file(section.policy, origin.refer(*organisation)));
  TRY(refuse_route_restrictions(rules));
  for (const std::optional<std::string>& path : {file, organisation}) {
    if (path) TRY(refuse_route_restrictions_in(origin.resolve(*path)));
  }
  return {};
}

Result<authority::ApprovalOptions> read_approvals(const Json& table, Origin& origin) {
  Fields fields(table, "[approvals]");
  authority::ApprovalOptions options;
  const std::optional<std::string> approver =
      fields.choice("approver", {"deny", "allow", "person", "command"});
  options.tools = read_tool_globs(fields, "tools");
  options.command = resolve_command(fields.texts("command"), origin);
  options.timeout = fields.duration("timeout").value_or(options.timeout);
  if (approver == "command" && options.command.empty()) fields.reject("approver", "needs a `command`");
  if (!options.command.empty() && approver.value_or("command") != "command") {
    fields.reject("command", "is used only with `approver = \"command\"`");
  }
  TRY(fields.finish());
  if (approver || !options.command.empty())
    options.approver = TRY(authority::parse_approver(approver.value_or("command")));
  return options;
}

Result<authority::ModelOptions> read_planner(const Json& table, Origin& origin) {
  using authority::Backend;
  Fields fields(table, "[planner]");
  authority::ModelOptions options;
  const std::optional<std::string> backend = fields.choice("backend", {"anthropic", "openai", "command"});
  options.backend = backend == "anthropic" ? Backend::anthropic
                    : backend == "openai"  ? Backend::openai
                                           : Backend::command;
  options.model = fields.text("model").value_or("");
  options.url = fields.text("url").value_or("");
  options.key_variable = fields.text("key_env").value_or("");
  options.command = resolve_command(fields.texts("command"), origin);
  options.timeout = fields.duration("timeout").value_or(options.timeout);
  options.retries = static_cast<int>(fields.integer("retries", 0, 10).value_or(options.retries));
  if (const auto record = fields.text("record")) options.record = origin.resolve(*record);
  if (const auto replay = fields.text("replay")) options.replay = origin.refer(*replay);

  if (!options.url.empty() && !net::Url::parse(options.url))
    fields.reject("url", "must be an http or https URL");
  if (!options.record.empty() && !options.replay.empty())
    fields.reject("record", "cannot stand beside `replay`");
  TRY(fields.finish());
  if (!options.replay.empty()) return options;
  if (options.backend == Backend::command && options.command.empty()) {
    return bad_value(table, "[planner] needs a `command`, a `replay`, or a `backend` with a `model`");
  }
  if (options.backend != Backend::command && options.model.empty())
    return bad_value(table, "[planner] needs a `model`");
  return options;
}

}  // namespace

Result<ToolsSection> read_tools_section(Fields& top, Origin& origin) {
  const std::vector<Json>& rules = top.list("rules");
  const Json& policy = top.value("policy");
  const Json& approvals = top.value("approvals");
  const Json& planner = top.value("planner");
  const std::vector<Json::Member>& servers = top.entries("mcp");

  ToolsSection section;
  TRY(read_policy_table(policy, rules, origin, section));
  section.approvals = TRY(read_approvals(approvals, origin));
  if (!planner.is_null()) section.planner = TRY(read_planner(planner, origin));
  for (const auto& [name, table] : servers)
    section.servers.push_back(TRY(read_tool_server(name, table, origin)));
  return section;
}

Result<policy::Policy> with_policy_file(const policy::Policy& policy, const std::string& path) {
  const policy::Policy added = TRY(load_rules_file(path));
  if (!has_organisation_rules(policy)) return added.with_rules_of(policy);
  if (!has_organisation_rules(added)) return policy.with_rules_of(added);
  return bad_input("{} has organisation rules, and so has the config; keep them in one place", path);
}

Result<policy::Policy> under_organisation_file(const policy::Policy& policy, const std::string& path) {
  if (has_organisation_rules(policy)) {
    return bad_input(
        "the policy has organisation rules already, which {} would replace; keep them in one place", path);
  }
  return policy.under(TRY(load_rules_file(path)));
}

Result<authority::Options> authority_options(const ToolsSection& section, const std::string& task,
                                             const Environment& host,
                                             const std::vector<std::string>& command) {
  authority::Options options{.policy = section.policy,
                             .approved = section.approved,
                             .ready_provenance = section.ready_provenance,
                             .tool_words = section.tool_words,
                             .approvals = section.approvals,
                             .task = task};
  if (section.task_from_prompt && section.claude_code_hook && !command.empty()) {
    std::copy_if(command.begin() + 1, command.end(), std::back_inserter(options.typed),
                 [](const std::string& word) { return !word.empty() && !word.starts_with('-'); });
  }
  if (section.approvals.approver == authority::Approver::command) options.variables = host.variables;
  if (!section.planner) return options;
  if (task.empty() && options.typed.empty()) {
    return bad_input(
        "the planner needs the user's task: give it with `--task`. A prompt that is typed into the agent "
        "will "
        "not do, since whatever misleads the agent could forge one");
  }
  options.model = TRY(authority::make_model(*section.planner, host));
  return options;
}

}  // namespace cofferdam::config
