#include "base/json/fields.hpp"

#include <algorithm>

#include "base/text/text.hpp"

namespace cofferdam {

Fields::Fields(const Json& table, std::string name) : table_(&table), name_(std::move(name)) {
  if (!table.is_object() && !table.is_null()) {
    fault_ = bad_value(table, "{} must be a table, not {}", name_, table.type_name()).error();
  }
}

const Json& Fields::value(std::string_view key) {
  known_.emplace_back(key);
  return (*table_)[key];
}

const Json* Fields::typed(std::string_view key, Json::Type type, std::string_view wanted) {
  const Json& found = value(key);
  if (found.type() == type) return &found;
  if (table_->find(key) != nullptr) reject(key, fmt::format("must be {}, not {}", wanted, found.type_name()));
  return nullptr;
}

std::optional<std::string> Fields::text(std::string_view key) {
  const Json* found = typed(key, Json::Type::string, "a string");
  return found != nullptr ? std::optional(found->text()) : std::nullopt;
}

std::string Fields::required_text(std::string_view key) {
  const auto found = text(key);
  if (!found || found->empty()) reject(key, found ? "must not be empty" : "is required");
  return found.value_or("");
}

std::optional<std::string> Fields::choice(std::string_view key,
                                          std::initializer_list<std::string_view> choices) {
  auto found = text(key);
  if (!found || std::ranges::find(choices, *found) != choices.end()) return found;
  const std::vector<std::string> names(choices.begin(), choices.end());
  reject(key, fmt::format("must be one of {}, not \"{}\"{}", join(names, ", "), printable(*found, 80),
                          did_you_mean(*found, names)));
  return std::nullopt;
}

std::optional<bool> Fields::flag(std::string_view key) {
  const Json* found = typed(key, Json::Type::boolean, "true or false");
  return found != nullptr ? std::optional(found->is_true()) : std::nullopt;
}

std::optional<std::int64_t> Fields::integer(std::string_view key, std::int64_t min, std::int64_t max) {
  const Json* found = typed(key, Json::Type::number, "a whole number");
  if (found == nullptr) return std::nullopt;
  const auto whole = found->to_int();
  if (whole && *whole >= min && *whole <= max) return whole;
  reject(key, fmt::format("must be a whole number from {} to {}, not {}", min, max, found->number_text()));
  return std::nullopt;
}

std::optional<double> Fields::number(std::string_view key, double min, double max) {
  const Json* found = typed(key, Json::Type::number, "a number");
  if (found == nullptr) return std::nullopt;
  if (found->to_double() >= min && found->to_double() <= max) return found->to_double();
  reject(key, fmt::format("must be from {} to {}, not {}", min, max, found->number_text()));
  return std::nullopt;
}

std::optional<Millis> Fields::duration(std::string_view key) {
  const Json* found = typed(key, Json::Type::string, "a duration with its unit, such as \"90s\" or \"2h\"");
  if (found == nullptr) return std::nullopt;
  const auto parsed = parse_duration(found->text());
  if (parsed) return *parsed;
  reject(key, "is wrong: " + parsed.error().message);
  return std::nullopt;
}

std::optional<std::uint64_t> Fields::size(std::string_view key) {
  if ((*table_)[key].is_number()) return integer(key, 0, INT64_MAX);
  const Json* found = typed(key, Json::Type::string, "a size such as \"512M\"");
  if (found == nullptr) return std::nullopt;
  const auto parsed = parse_size(found->text());
  if (parsed) return *parsed;
  reject(key, "is wrong: " + parsed.error().message);
  return std::nullopt;
}

std::vector<std::string> Fields::texts(std::string_view key) {
  const Json* found = typed(key, Json::Type::array, "a list of strings, [\"...\"]");
  if (found == nullptr) return {};
  for (const Json& item : found->items()) {
    if (!item.is_string()) reject(key, fmt::format("must hold only strings, not {}", item.type_name()));
  }
  return found->texts();
}

const std::vector<Json>& Fields::list(std::string_view key) {
  const bool is_table = (*table_)[key].is_object();
  typed(key, Json::Type::array, is_table ? fmt::format("a list (in TOML, write [[{}]])", key) : "a list");
  return (*table_)[key].items();
}

const std::vector<Json::Member>& Fields::entries(std::string_view key) {
  typed(key, Json::Type::object, "a table");
  return (*table_)[key].members();
}

void Fields::reject(std::string_view key, std::string_view problem) {
  const Json* where = table_->find(key);
  if (!fault_)
    fault_ = bad_value(where != nullptr ? *where : *table_, "`{}` in {} {}", key, name_, problem).error();
}

Status Fields::finish() const {
  for (const auto& [key, member] : table_->members()) {
    if (std::ranges::find(known_, key) != known_.end()) continue;
    std::string hint = did_you_mean(key, known_);
    if (hint.empty() && !known_.empty()) {
      std::vector<std::string> keys = known_;
      std::ranges::sort(keys);
      keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
      hint = "; the keys are " + join(keys, ", ");
    }
    return bad_value(member, "unknown key `{}` in {}{}", printable(key, 80), name_, hint);
  }
  if (fault_) return Failure(*fault_);
  return {};
}

}  // namespace cofferdam
