#include "authority/planner/planner.hpp"

#include "base/embedded.hpp"
#include "base/text/text.hpp"
#include "policy/authoring/tools.hpp"

namespace cofferdam::authority {

EmbeddedFiles assets();

namespace {

std::string instructions_for(std::string_view step) {
  return std::string(assets().find(fmt::format("{}.txt", step)).value_or(""));
}

// Models like to fence their JSON. Anything else around it is refused: with two candidates, a reply that
// quotes an injected policy could be read either way.
Result<Json> parse_reply(std::string_view reply) {
  std::string_view text = trim(reply);
  const std::size_t first_line_end = text.find('\n');
  if (text.starts_with("```") && text.ends_with("\n```") && first_line_end != std::string_view::npos) {
    text = text.substr(first_line_end, text.size() - 3 - first_line_end);
  }
  Result<Json> value = parse_json(text, {.refuse_case_twins = true});
  if (!value) return Failure(value.error().within("the reply is not JSON"));
  return value;
}

Json rules_document(const policy::Policy& policy) {
  return Json::object({{"rules", policy.to_json()["rules"]}});
}

Json shown_result(const Json& result) {
  const std::string text = result.dump();
  if (text.size() <= Planner::max_result) return result;
  return text.substr(0, Planner::max_result) + " [cut]";
}

}  // namespace

Planner::Planner(std::shared_ptr<Model> model, std::string task, std::vector<Json> tools)
    : model_(std::move(model)), task_(std::move(task)), tools_(std::move(tools)) {}

Json Planner::input_for(std::string_view step) const {
  Json tools = Json::array();
  for (const Json& tool : tools_) {
    tools.push(Json::object({{"name", tool["name"]},
                             {"description", tool["description"]},
                             {"inputSchema", tool["inputSchema"]}}));
  }
  return Json::object({{"step", step}, {"task", task_}, {"tools", std::move(tools)}});
}

Result<policy::Policy> Planner::draft(const Json& input) const {
  const std::string instructions =
      instructions_for(input["step"].text()) + "\n" + instructions_for("language");
  const Json reply = TRY(parse_reply(TRY(model_->complete({instructions, input.dump()}))));
  if (reply.members().size() != 1 || !reply["rules"].is_array()) {
    return bad_input("the reply must be an object with `rules` and nothing else");
  }
  policy::Policy drafted = TRY(policy::Policy::parse(reply));
  TRY(policy::check_against_tools(drafted, tools_));
  return drafted;
}

Result<policy::Policy> Planner::first_policy() const {
  return draft(input_for("first"));
}

Result<std::optional<policy::Policy>> Planner::after_call(const policy::Policy& current,
                                                          const policy::Call& call,
                                                          const Json& result) const {
  Json input = input_for("decide");
  input.set("policy", rules_document(current)).set("call", call.to_json());
  const Json reply = TRY(parse_reply(TRY(model_->complete({instructions_for("decide"), input.dump()}))));
  if (reply.members().size() != 1 || !reply["update"].is_bool()) {
    return bad_input("the reply must be an object with the Boolean `update` and nothing else");
  }
  if (!reply["update"].is_true()) return std::nullopt;
  input.set("step", "update").set("result", shown_result(result));
  return TRY(draft(input));
}

}  // namespace cofferdam::authority
