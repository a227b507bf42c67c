#include "config/trust/policy_source.hpp"

#include <algorithm>

#include "base/json/document.hpp"
#include "base/text/text.hpp"
#include "config/sections/config.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/tools_section.hpp"

namespace cofferdam::config {

const policy::Policy& PolicySource::policy_for(std::string_view tool) const {
  namespace call = policy::route_call;
  const bool is_traffic = tool == call::request || tool == call::fetch || tool == call::push ||
                          tool == call::field || tool == call::connect;
  return is_config && is_traffic ? lowered_routes : tools;
}

Result<PolicySource> load_policy_source(const std::string& path, const Environment& host) {
  const Json document = TRY(load_document(path));
  const bool has_other_keys =
      std::any_of(document.members().begin(), document.members().end(), [](const Json::Member& member) {
        return member.first != "rules" && member.first != "organisation" && member.first != "$schema";
      });
  if (!has_other_keys || !path.ends_with(".toml")) {
    const Result<policy::Policy> policy = policy::Policy::parse(document);
    if (!policy) return Failure(policy.error().in_file(path));
    return PolicySource{.tools = *policy};
  }
  const Config config = TRY(load_config(path, host));
  PolicySource source{config.tools->policy, true, config.tools->ready_provenance,
                      config.network->broker.routes};
  source.lowered_routes = TRY(policy::Policy::parse(policy::lower_routes(source.routes)));
  for (const ToolServer& server : config.tools->servers)
    source.server_routes.set(server.name, server.sandbox["route"]);
  source.tool_words = config.tools->tool_words;
  source.planner_starts = config.tools->planner && source.tools.to_json()["rules"].items().empty();
  return source;
}

prover::Comparison compare_sources(const PolicySource& before, const PolicySource& after,
                                   const prover::Options& options) {
  prover::Comparison tools = prover::compare(before.tools, after.tools, options);
  if (tools.verdict == prover::Verdict::expansion) return tools;
  prover::Comparison routes = prover::compare(before.lowered_routes, after.lowered_routes, options);
  if (routes.verdict != prover::Verdict::narrowing) return routes;
  if (!policy::keeps_settings(before.routes, after.routes)) {
    return {.reason = "a route's limits or settings changed in a way that may grant more"};
  }
  for (const auto& [name, now] : after.server_routes.members()) {
    if (!now.items().empty() && now != before.server_routes[name])
      return {.reason = fmt::format("the routes of the tool server `{}` changed", printable(name))};
  }
  if (after.planner_starts && !before.planner_starts)
    return {.reason = "with no rules, the planner's first policy is taken without asking"};
  if (after.ready_provenance) {
    // The ready rules depend on the tools. Beside rules that may allow anything, only the restrictions count.
    const Json anything = Json::object({{"effect", "allow"}, {"tool", "*"}});
    const policy::Policy open = policy::Policy::from_rules({anything}).value();
    const auto was = before.tools.with_rules_of(open);
    const auto now = after.tools.with_rules_of(open);
    if (!before.ready_provenance || before.tool_words != after.tool_words || !was || !now ||
        prover::compare(*was, *now, options).verdict != prover::Verdict::narrowing) {
      return {.reason = "the ready provenance rules may grant more than before"};
    }
  }
  return tools;
}

}  // namespace cofferdam::config
