#include "authority/planner/evidence.hpp"

#include <algorithm>
#include <set>

#include "base/text/text.hpp"
#include "policy/conditions/later.hpp"
#include "policy/pattern/pattern.hpp"
#include "policy/rules/layer.hpp"

namespace cofferdam::authority {
namespace {

bool is_source_of(const policy::Later& later, const policy::Call& call) {
  if (later.tool != call.tool) return false;
  if (later.args.is_null()) return true;
  const Result<policy::Policy> source =
      policy::Policy::from_rules({Json::object({{"effect", "allow"},
                                                {"tool", policy::escape_glob(later.tool)},
                                                {"args", later.args},
                                                {"other_args", true}})});
  return source && decide(*source, call).effect == policy::Effect::allow;
}

/// A table by name holds its names as keys.
void collect_keys(const Json& value, Json& keys) {
  for (const Json& item : value.items()) collect_keys(item, keys);
  for (const auto& [key, member] : value.members()) {
    keys.push(key);
    collect_keys(member, keys);
  }
}

bool is_among_values(const Json& value, const std::vector<Json>& values) {
  return std::ranges::find(values, value) != values.end();
}

}  // namespace

bool Evidence::take(const policy::Policy& plan, const std::string& task, const policy::Call& call,
                    const Json& result) {
  std::set<std::string> awaiting;
  for (const policy::Rule& rule : plan.task().rules()) {
    for (const policy::Later& later : policy::laters_in(rule.written)) {
      if (later.room() > 0 && is_source_of(later, call)) awaiting.insert(later.identity());
    }
  }
  if (awaiting.empty()) return false;
  Json texts = Json::array({result});
  collect_keys(result, texts);
  for (const std::string& identity : awaiting) {
    const auto [kept, is_new] = results_.try_emplace(identity);
    if (is_new) kept->second.add_task(task);
    kept->second.add_trusted_result(texts, call.arguments);
  }
  return true;
}

Json Evidence::vouch(const policy::Policy& plan, const std::vector<Filling>& fill,
                     std::vector<std::string>& faults) const {
  struct Awaited {
    policy::Later later;
    bool is_bounded = true;  ///< Wherever it stands, so a number may be worked out.
  };
  std::map<std::string, Awaited> awaited;
  for (Json& rule : plan.task().written()) {
    policy::for_each_later(rule, [&](const policy::Later& later, Json& tests) {
      Awaited& entry = awaited.try_emplace(later.identity(), Awaited{later}).first->second;
      entry.is_bounded = entry.is_bounded && tests["min"].is_number() && tests["max"].is_number();
    });
  }

  Json vouched = Json::object();
  for (const Filling& filling : fill) {
    const auto is_named = [&](const auto& entry) { return entry.second.later.name == filling.name; };
    if (std::ranges::none_of(awaited, is_named))
      faults.push_back(fmt::format("no `later` is called `{}`", filling.name));
    for (const auto& entry : awaited) {
      if (!is_named(entry)) continue;
      const auto& [later, is_bounded] = entry.second;
      const auto results = results_.find(entry.first);
      Json values = vouched[entry.first];
      for (const Json& value : filling.values) {
        if (is_among_values(value, later.values) || is_among_values(value, values.items())) continue;
        if (values.items().size() >= later.room()) {
          faults.push_back(
              fmt::format("`{}` takes no more than {}", later.name, counted(later.count, "value")));
          break;
        }
        if (results != results_.end() && ((is_bounded && value.is_number()) ||
                                          results->second.source_of(value) != policy::Source::unknown)) {
          values.push(value);
        } else {
          faults.push_back(fmt::format("a value for `{}` is in no result of `{}`", later.name, later.tool));
        }
      }
      if (!values.is_null()) vouched.set(entry.first, std::move(values));
    }
  }
  return vouched;
}

Result<policy::Policy> filled_in(const policy::Policy& plan, const Json& values) {
  Json document = plan.to_json();
  for (Json& rule : document.find("rules")->items()) {
    policy::for_each_later(rule, [&](const policy::Later& later, Json& tests) {
      Json all = tests["later"]["values"];
      for (const Json& value : values[later.identity()].items()) {
        if (all.items().size() < later.count && !is_among_values(value, all.items())) all.push(value);
      }
      if (!all.is_null()) tests.find("later")->set("values", std::move(all));
    });
  }
  return policy::Policy::parse(document);
}

}  // namespace cofferdam::authority
