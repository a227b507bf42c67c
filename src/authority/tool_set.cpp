#include "authority/tool_set.hpp"

namespace cofferdam::authority {

Result<policy::Policy> rules_for_tools(const std::vector<std::string>& globs, std::string_view effect) {
  std::vector<Json> rules;
  rules.reserve(globs.size());
  for (const std::string& glob : globs) rules.push_back(Json::object({{"effect", effect}, {"tool", glob}}));
  return policy::Policy::from_rules(rules);
}

Result<ToolSet> ToolSet::of(const std::vector<std::string>& globs) {
  ToolSet set;
  set.members_ = TRY(rules_for_tools(globs, "allow"));
  set.empty_ = globs.empty();
  return set;
}

bool ToolSet::contains(std::string_view tool) const {
  return !empty_ && policy::decide(members_, tool, Json::object()).effect == policy::Effect::allow;
}

}  // namespace cofferdam::authority
