#include "authority/planner/reply.hpp"

#include "base/text/text.hpp"

namespace cofferdam::authority {
namespace {

/// Structured output has no optional members, so null stands for one that is left out.
void drop_nulls(Json& object) {
  std::erase_if(object.members(), [](const Json::Member& member) { return member.second.is_null(); });
}

/// Nor can it describe an object with free keys, so `args` may come as JSON in a string.
Status unpack_rules(std::vector<Json>& rules) {
  for (Json& rule : rules) {
    drop_nulls(rule);
    if (!rule["args"].is_string()) continue;
    const Result<Json> args = parse_json(rule["args"].text(), {.refuse_case_twins = true});
    if (!args) return Failure(args.error().within("a rule's `args` is not JSON"));
    rule.set("args", *args);
  }
  return {};
}

}  // namespace

Result<PlannerReply> PlannerReply::parse(std::string_view text) {
  // Models like to fence their JSON. Anything else around it is refused: with two candidates, a reply that
  // quotes an injected policy could be read either way.
  text = trim(text);
  const std::size_t first_line_end = text.find('\n');
  if (text.starts_with("```") && text.ends_with("\n```") && first_line_end != std::string_view::npos) {
    text = text.substr(first_line_end, text.size() - 3 - first_line_end);
  }
  Result<Json> value = parse_json(text, {.refuse_case_twins = true});
  if (!value) return Failure(value.error().within("the reply is not JSON"));
  drop_nulls(*value);
  Result<PlannerReply> reply = decode<PlannerReply>(*value);
  if (!reply) return Failure(reply.error().within("the reply is not what was asked for"));
  TRY(unpack_rules(reply->add));
  if (reply->rules) TRY(unpack_rules(*reply->rules));
  return reply;
}

}  // namespace cofferdam::authority
