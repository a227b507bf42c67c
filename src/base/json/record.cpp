#include "base/json/record.hpp"

#include <algorithm>
#include <charconv>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"

namespace cofferdam {
namespace {

constexpr std::string_view verb_key = "verb";
constexpr std::string_view bytes_key = "bytes";
constexpr std::int64_t longest_span = std::numeric_limits<std::int64_t>::max();

}  // namespace

void Shape::visit(std::string_view key, void* value, const Erased& type, Presence presence,
                  std::string_view meaning) {
  if (output_ != nullptr) {
    if (presence.written) output_->members().emplace_back(key, type.write(value, coding_));
  } else if (table_ != nullptr) {
    table_->push_back({key, type.name(), presence.required, meaning});
  } else if (fault_) {
    return;
  } else if (const Json* member = input_->find(key)) {
    taken_.push_back(member);
    if (const Status read = type.read(*member, value, coding_); !read)
      fault_ = read.error().within(fmt::format("`{}`", key));
  } else if (presence.required) {
    fault_ = bad_value(*input_, "`{}` is missing", key).error();
  }
}

void Shape::rest(Json& others) {
  if (output_ != nullptr) {
    for (const auto& [key, value] : others.members()) output_->set(key, value);
  } else if (input_ != nullptr) {
    others = Json::object();
    for (const Json::Member& member : input_->members()) {
      if (std::ranges::count(taken_, &member.second) == 0) others.members().push_back(member);
    }
    coding_.ignore_unknown = true;
  }
}

Json Shape::write(const void* record, Declare declare, std::string_view verb, Coding coding) {
  Json json = Json::object();
  if (!verb.empty()) json.set(verb_key, verb);
  Shape shape;
  shape.coding_ = coding;
  shape.output_ = &json;
  declare(const_cast<void*>(record), shape);  // `fields` serves reading too, so it cannot be const.
  return json;
}

Status Shape::read(const Json& json, void* record, Declare declare, std::string_view verb, Coding coding) {
  if (!json.is_object()) return wrong_type(json, "an object");
  Shape shape;
  shape.coding_ = coding;
  shape.input_ = &json;
  if (!verb.empty()) {
    TRY(read_verb(json, {&verb, 1}));
    shape.taken_.push_back(json.find(verb_key));
  }
  declare(record, shape);
  if (shape.fault_) return Failure(std::move(*shape.fault_));
  if (shape.coding_.ignore_unknown) return {};
  for (const auto& [key, value] : json.members()) {
    if (std::ranges::count(shape.taken_, &value) == 0)
      return bad_value(value, "`{}` is not a known key", printable(key, 80));
  }
  return {};
}

std::vector<FieldInfo> Shape::describe(void* record, Declare declare) {
  std::vector<FieldInfo> table;
  Shape shape;
  shape.table_ = &table;
  declare(record, shape);
  return table;
}

Failure wrong_type(const Json& json, std::string_view wanted) {
  return bad_value(json, "{} is expected, not {}", wanted, json.type_name());
}

Result<std::int64_t> read_integer(const Json& json, std::int64_t min, std::int64_t max) {
  if (!json.is_number()) return wrong_type(json, "an integer");
  const auto value = json.to_int();
  if (value && *value >= min && *value <= max) return *value;
  return bad_value(json, "{} is not an integer from {} to {}", printable(json.number_text(), 40), min, max);
}

std::string list_names(std::span<const std::string_view> names) {
  std::vector<std::string> quoted;
  for (const std::string_view name : names) quoted.push_back(fmt::format("`{}`", name));
  return join(quoted, ", ");
}

Result<std::size_t> read_name(const Json& json, std::span<const std::string_view> names) {
  if (!json.is_string()) return wrong_type(json, "a string");
  const auto found = std::ranges::find(names, json.text());
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  return bad_value(json, "\"{}\" is not one of {}", printable(json.text(), 80), list_names(names));
}

Result<std::size_t> read_verb(const Json& json, std::span<const std::string_view> verbs) {
  if (!json.is_object()) return wrong_type(json, "an object");
  auto place = read_name(json[verb_key], verbs);
  return place ? place : Failure(place.error().within("`verb`"));
}

Json Coder<std::string>::write(const std::string& value, Coding coding) {
  if (!coding.exact_bytes || is_utf8(value)) return value;
  return Json::object().set(bytes_key, to_hex(value));
}

Status Coder<std::string>::read(const Json& json, std::string& value, Coding coding) {
  if (json.is_string()) {
    value = json.text();
    return {};
  }
  const bool wrapped = coding.exact_bytes && json.members().size() == 1 && json[bytes_key].is_string();
  auto bytes = wrapped ? from_hex(json[bytes_key].text()) : std::nullopt;
  if (!bytes) return wrong_type(json, "a string");
  value = std::move(*bytes);
  return {};
}

Status Coder<bool>::read(const Json& json, bool& value, Coding /*coding*/) {
  if (!json.is_bool()) return wrong_type(json, "true or false");
  value = json.is_true();
  return {};
}

Status Coder<double>::read(const Json& json, double& value, Coding /*coding*/) {
  if (!json.is_number()) return wrong_type(json, "a number");
  value = json.to_double();
  return {};
}

Status Coder<Json>::read(const Json& json, Json& value, Coding /*coding*/) {
  value = json;
  return {};
}

Status Coder<Millis>::read(const Json& json, Millis& value, Coding /*coding*/) {
  value = Millis(TRY(read_integer(json, -longest_span, longest_span)));
  return {};
}

Status Coder<Time>::read(const Json& json, Time& value, Coding /*coding*/) {
  value = from_millis(TRY(read_integer(json, -longest_span, longest_span)));
  return {};
}

Status Coder<std::uint64_t>::read(const Json& json, std::uint64_t& value, Coding /*coding*/) {
  if (!json.is_number()) return wrong_type(json, "an integer");
  const std::string& text = json.number_text();
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (fault == std::errc() && end == text.data() + text.size()) return {};
  return bad_value(json, "{} is not an integer of 64 bits without a sign", printable(text, 40));
}

}  // namespace cofferdam
