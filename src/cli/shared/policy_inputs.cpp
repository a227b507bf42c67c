#include "cli/shared/policy_inputs.hpp"

#include "base/json/document.hpp"
#include "base/text/text.hpp"
#include "policy/authoring/tools.hpp"

namespace cofferdam::cli {

Parameter organisation_parameter() {
  return {"--organisation", "A policy whose rules the other cannot override", "FILE"};
}

Result<config::PolicySource> load_policy_argument(const Arguments& arguments, std::string_view parameter,
                                                  const Environment& host) {
  config::PolicySource source = TRY(config::load_policy_source(arguments.get(parameter).value_or(""), host));
  if (const auto path = arguments.get("--organisation")) {
    source.tools = source.tools.under(TRY(config::load_policy_source(*path, host)).tools);
  }
  return source;
}

std::vector<Parameter> with_run_parameters(std::vector<Parameter> parameters) {
  parameters.push_back(organisation_parameter());
  parameters.push_back({"--task", "The user's task, for conditions on where a value came from", "TEXT"});
  parameters.push_back({"--trusted", "The result of a trusted tool, for the same", "TEXT", Arity::any});
  parameters.push_back({"--untainted", "Suppose that the run has read nothing untrusted"});
  return parameters;
}

SupposedRun::SupposedRun(const Arguments& arguments) : tainted(!arguments.has("--untainted")) {
  provenance.add_task(arguments.get("--task").value_or(""));
  for (const std::string& result : arguments.all("--trusted")) provenance.add_trusted_result(result);
}

Result<std::vector<policy::Call>> load_calls(const std::string& path) {
  std::vector<policy::Call> calls;
  for (const Json& line : TRY(load_json_lines(path))) {
    Result<policy::Call> call = policy::Call::from_json(line);
    if (!call) return Failure(call.error().in_file(path));
    calls.push_back(*std::move(call));
  }
  return calls;
}

Result<std::vector<Json>> load_tools(const std::string& path) {
  Result<std::vector<Json>> tools = policy::read_tools(TRY(load_document(path)));
  if (!tools) return Failure(tools.error().in_file(path));
  return tools;
}

std::string describe_decision(const policy::Call& call, const policy::Decision& decision) {
  std::string text = fmt::format("{:5} {}", policy::name_of(decision.effect), printable(call.tool, 120));
  if (!decision.rule.empty()) text += " (" + decision.rule + ")";
  return decision.reason.empty() ? text : text + ": " + decision.reason;
}

}  // namespace cofferdam::cli
