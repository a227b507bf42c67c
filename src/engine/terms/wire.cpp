#include "engine/terms/wire.hpp"

#include <algorithm>

#include "base/text/text.hpp"

namespace cofferdam::engine {

bool is_blank(const Json& value) {
  return !value.is_true() && value.to_double() == 0 && value.text().empty() && value.items().empty() &&
         value.members().empty();
}

Wire::Wire(const Json& object, Reading& reading)
    : object_(object), reading_(reading), asked_(object.members().size()) {
  if (!object.is_object() && !object.is_null())
    reading.keep(bad_input("an object is expected, not {}", object.type_name()));
}

Wire::~Wire() {
  for (std::size_t index = 0; index < asked_.size(); ++index) {
    const auto& [key, member] = object_.members()[index];
    if (!asked_[index] && !is_blank(member)) decline(key, "the engine has no such setting");
  }
}

const Json& Wire::value(std::string_view key) {
  static const Json absent;
  for (std::size_t index = 0; index < asked_.size(); ++index) {
    if (!equal_ignoring_case(object_.members()[index].first, key)) continue;
    asked_[index] = true;
    return object_.members()[index].second;
  }
  return absent;
}

const Json& Wire::typed(std::string_view key, Json::Type type, std::string_view wanted) {
  const Json& found = value(key);
  if (found.type() != type && !is_blank(found))
    reject(key, fmt::format("must be {}, not {}", wanted, found.type_name()));
  return found;
}

std::string Wire::text(std::string_view key) {
  const std::string& found = typed(key, Json::Type::string, "a string").text();
  if (found.contains('\0')) reject(key, "must hold no NUL");
  return found;
}

bool Wire::flag(std::string_view key) {
  return typed(key, Json::Type::boolean, "true or false").is_true();
}

std::int64_t Wire::integer(std::string_view key) {
  const Json& found = typed(key, Json::Type::number, "an integer");
  if (found.is_number() && !found.to_int()) reject(key, "must be an integer of 64 bits");
  return found.to_int().value_or(0);
}

std::vector<std::string> Wire::texts(std::string_view key) {
  if (value(key).is_string()) return {text(key)};
  const auto fits = [](const Json& item) { return item.is_string() && !item.text().contains('\0'); };
  if (!std::ranges::all_of(list(key), fits)) reject(key, "must be a list of strings with no NUL");
  return value(key).texts();
}

const std::vector<Json>& Wire::list(std::string_view key) {
  return typed(key, Json::Type::array, "a list").items();
}

const std::vector<Json::Member>& Wire::entries(std::string_view key) {
  return typed(key, Json::Type::object, "an object").members();
}

Variables Wire::table(std::string_view key) {
  Variables table;
  for (const auto& [name, member] : entries(key)) {
    if (!member.is_string() && !member.is_null()) reject(key, "must have strings for values");
    table[name] = member.text();
  }
  return table;
}

void Wire::pass_over(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) value(key);
}

void Wire::decline(std::string_view key, std::string_view cause) {
  const auto is_key = [&](const std::string& name) { return equal_ignoring_case(name, key); };
  if (std::ranges::none_of(reading_.droppable, is_key)) {
    reading_.keep(
        refuse("Cofferdam refuses `{0}`: {1}. To go on without it, add \"{0}\" to `drop_fields` in "
               "[engine]",
               printable(key, 80), cause));
  } else if (std::ranges::none_of(reading_.dropped, is_key)) {
    reading_.dropped.emplace_back(key);
  }
}

void Wire::allow_only(std::string_view key, std::initializer_list<std::string_view> harmless,
                      std::string_view cause) {
  const Json& found = value(key);
  const std::string written = found.is_string() ? found.text() : found.dump();
  if (!is_blank(found) && std::ranges::count(harmless, written) == 0) decline(key, cause);
}

void Wire::reject(std::string_view key, std::string_view problem) {
  reading_.keep(bad_input("`{}` {}", printable(key, 80), problem));
}

}  // namespace cofferdam::engine
