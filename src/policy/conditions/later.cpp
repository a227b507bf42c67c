#include "policy/conditions/later.hpp"

#include "base/json/fields.hpp"
#include "policy/conditions/operands.hpp"

namespace cofferdam::policy {
namespace {

template <class Value, class Visit>
void visit_laters(Value& tests, const Visit& visit) {
  for (auto& [key, operand] : tests.members()) {
    if (key == "each" || key == "optional") visit_laters(operand, visit);
    if (key == "any_of") {
      for (Value& option : operand.items()) visit_laters(option, visit);
    }
    if (key == "fields") {
      for (auto& field : operand.members()) visit_laters(field.second, visit);
    }
  }
  if (tests.find("later") == nullptr) return;
  if (const Result<Later> later = Later::read(tests["later"])) visit(*later, tests);
}

}  // namespace

Result<Later> Later::read(const Json& written) {
  TRY(expect_type(written, Json::Type::object, "later", "a table with a `name` and a `tool`"));
  Fields fields(written, "`later`");
  Later later{.name = fields.required_text("name"),
              .tool = fields.required_text("tool"),
              .args = fields.value("args"),
              .what = fields.text("what").value_or(""),
              .count = static_cast<std::size_t>(fields.integer("count", 1, max_later_values).value_or(1)),
              .values = fields.list("values")};
  TRY(fields.finish());
  if (later.values.size() > later.count)
    return bad_value(written, "`later` has more `values` than its `count`");
  for (const Json& value : later.values) {
    if (!value.is_string() && !value.is_number())
      return bad_value(value, "a value of `later` is a string or a number, not {}", value.type_name());
    TRY(check_literal(value));
  }
  return later;
}

std::string Later::identity() const {
  return Json::array({name, tool, args}).canonical();
}

void for_each_later(Json& rule, const std::function<void(const Later&, Json& tests)>& visit) {
  Json* args = rule.find("args");
  if (args == nullptr) return;
  for (Json::Member& argument : args->members()) visit_laters(argument.second, visit);
}

std::vector<Later> laters_in(const Json& rule) {
  std::vector<Later> found;
  for (const Json::Member& argument : rule["args"].members())
    visit_laters(argument.second, [&](const Later& later, const Json&) { found.push_back(later); });
  return found;
}

}  // namespace cofferdam::policy
