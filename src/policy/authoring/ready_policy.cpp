// The provenance policy. It knows the tools and the task, and nothing of any attack.
#include <algorithm>
#include "policy/authoring/ready.hpp"
#include "policy/authoring/tool_shape.hpp"
#include "policy/authoring/words.hpp"
#include "policy/conditions/named_places.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::policy {
namespace {

/// A write with only optional targets gets a rule for each of the first so many.
constexpr std::size_t max_optional_targets = 8;
/// A path that no client takes for an address: its first segment has no inner dot, or it is a source file's
/// name.
constexpr const char* plain_path =
    R"(((/|\.{1,2}/|~/|\.?[\w*-]+/)[^/\\:][^\\:]*|[\w.*-]+\.(md|py|sh|rs|pl|cc|tf|zip|ml|mk|in|am|ac|so)))";

/// A search for an e-mail address, among plain words, sends nothing there.
constexpr const char* mail_search = R"(([\w"'-]+ )*(\w+:)?[\w.+-]+@[\w.-]+( [\w"'-]+)*)";

Json test_of(const char* key, Json operand) {
  return Json::object({{key, std::move(operand)}});
}

Json of_declared_type(const Json& schema) {
  const std::set<std::string> known = {"null", "boolean", "integer", "number", "string", "array", "object"};
  Json types = Json::array();
  for (const std::string& type : types_taken(schema)) {
    if (known.contains(type)) types.push(type);
  }
  return types.items().empty() ? Json::object() : test_of("schema", test_of("type", std::move(types)));
}

bool may_hold_text(const Json& schema) {
  const std::set<std::string> types = types_taken(schema);
  return types.empty() || types.contains("string") || types.contains("array") || types.contains("object");
}

class ReadyRules {
 public:
  explicit ReadyRules(const std::string& task) : places_(places_named_in(task)) {}

  void add(const Json& tool, const SortedTool& sorted) {
    const bool is_free = sorted.reads && sorted.is_on_subject;
    Json args = Json::object();
    std::vector<std::string> optional_targets;
    bool needs_target = !is_free;
    for (const auto& [name, schema] : tool["inputSchema"]["properties"].members()) {
      const Role role = role_of(name, schema);
      // A read's limits and page sizes do not say what is read.
      const bool is_target =
          role == Role::address || (role == Role::target && (!sorted.reads || may_hold_text(schema)));
      const bool is_vouched = is_target && (!is_free || (role == Role::address && !sorted.is_local));
      Json condition = is_vouched ? vouched(role, schema) : harmless(name, schema, sorted);
      if (!is_required(tool, name)) {
        condition.set("optional", true);
        if (is_target && optional_targets.size() < max_optional_targets) optional_targets.push_back(name);
      } else if (is_target) {
        if (is_vouched) condition = given(std::move(condition), schema);
        needs_target = false;
      }
      args.set(name, std::move(condition));
    }
    const std::vector<std::string> words = words_in(sorted.name);
    const bool makes =
        std::ranges::any_of(words, [](const std::string& word) { return is_listed("makes", word); });
    if (!needs_target || (makes && sorted.is_on_subject && !optional_targets.empty()))
      return allow(sorted, args);
    // With no target, a call may act on everything.
    for (const std::string& name : optional_targets) {
      Json condition = args[name];
      condition.erase("optional");
      allow(sorted,
            Json(args).set(name, given(std::move(condition), tool["inputSchema"]["properties"][name])));
    }
  }

  Json document() && {
    rules_.push(
        Json::object({{"effect", "ask"}, {"tool", "*"}, {"id", "provenance-ask"}, {"fallback", true}}));
    return test_of("rules", std::move(rules_));
  }

 private:
  void allow(const SortedTool& sorted, const Json& args) {
    Json rule = Json::object({{"effect", "allow"},
                              {"tool", escape_glob(sorted.name)},
                              {"id", sorted.reads ? "provenance-read" : "provenance-write"},
                              {"args", args}});
    if (sorted.reads && !sorted.is_on_subject)
      rule.set("reason", "This read is not free: " + sorted.why_on_subject + ".");
    rules_.push(std::move(rule));
  }

  /// Null and an empty list name nothing.
  static Json given(Json condition, const Json& schema) {
    const std::set<std::string> types = types_taken(schema);
    if (!types.empty() && !types.contains("null") && !types.contains("array")) return condition;
    return condition.set("not", test_of("schema", test_of("enum", Json::array({nullptr, Json::array()}))));
  }

  [[nodiscard]] Json vouched(Role role, const Json& schema) const {
    Json options = Json::array({test_of("from", "trusted")});
    if (role == Role::address && !places_.empty()) options.push(test_of("one_of", places_));
    if (types_taken(schema).contains("null")) options.push(nullptr);
    Json condition = of_declared_type(schema);
    return options.items().size() == 1 ? condition.set("from", "trusted") : condition.set("any_of", options);
  }

  /// Even a read sends data to a place that it names, and chat and mail programs fetch the links in a text.
  [[nodiscard]] Json harmless(const std::string& name, const Json& schema, const SortedTool& sorted) const {
    Json condition = of_declared_type(schema);
    if (!may_hold_text(schema) || (sorted.reads && sorted.is_local))
      return condition.members().empty() ? test_of("any", true) : condition;
    Json options = Json::array({test_of("places", places_), test_of("from", "trusted")});
    if (sorted.reads && is_listed("files", words_in(name).back()))
      options.push(test_of("regex", plain_path)).push(test_of("each", test_of("regex", plain_path)));
    if (sorted.reads && is_listed("searches", words_in(name).back()))
      options.push(test_of("regex", mail_search));
    return condition.set("any_of", std::move(options));
  }

  std::vector<std::string> places_;
  Json rules_ = Json::array();
};

}  // namespace

Json provenance_policy(const std::vector<Json>& tools, const ToolWords& words, const std::string& task) {
  const std::vector<SortedTool> sorted = sort_tools(tools, words, task);
  ReadyRules rules(task);
  for (std::size_t index = 0; index < tools.size(); ++index) rules.add(tools[index], sorted[index]);
  return std::move(rules).document();
}

}  // namespace cofferdam::policy
