// Turns toml++'s tree into Json values.

#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
#define TOML_MAX_NESTED_VALUES 64
#define TOML_ASSERT(condition) static_assert(true)  // Its assertions can be reached by bad input.
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/document.hpp"
#include "base/text.hpp"

namespace cofferdam {
namespace {

constexpr int max_toml_depth = 64;

Result<Json> from_toml(const toml::node& node, int depth);

Result<Json> from_toml_table(const toml::table& table, int depth) {
  // toml++ sorts keys by name; users expect the order of their file.
  std::vector<std::pair<const toml::key*, const toml::node*>> entries;
  for (const auto& [key, value] : table) entries.emplace_back(&key, &value);
  std::ranges::stable_sort(entries, [](const auto& left, const auto& right) {
    return left.first->source().begin < right.first->source().begin;
  });
  Json object = Json::object();
  for (const auto& [key, value] : entries) {
    Json member = TRY(from_toml(*value, depth + 1));
    object.members().emplace_back(key->str(), std::move(member));
  }
  return object;
}

Result<Json> from_toml(const toml::node& node, int depth) {
  Json value;
  value.set_line(node.source().begin.line);
  if (depth > max_toml_depth) return bad_value(value, "nested deeper than {}", max_toml_depth);
  if (const auto* table = node.as_table()) {
    value = TRY(from_toml_table(*table, depth));
  } else if (const auto* array = node.as_array()) {
    value = Json::array();
    for (const toml::node& item : *array) value.push(TRY(from_toml(item, depth + 1)));
  } else if (const auto* text = node.as_string()) {
    value = text->get();
  } else if (const auto* integer = node.as_integer()) {
    value = integer->get();
  } else if (const auto* boolean = node.as_boolean()) {
    value = boolean->get();
  } else if (const auto* real = node.as_floating_point()) {
    if (!std::isfinite(real->get())) return bad_value(value, "inf and nan are not allowed; use a number");
    value = real->get();
  } else {
    std::ostringstream written;
    if (const auto* date = node.as_date()) written << date->get();
    if (const auto* time = node.as_time()) written << time->get();
    if (const auto* moment = node.as_date_time()) written << moment->get();
    value = written.str();
  }
  value.set_line(node.source().begin.line);
  return value;
}

/// toml++ recurses once for each part of a dotted key, with no limit of its own.
Status check_dotted_keys(std::string_view text) {
  constexpr std::ptrdiff_t max_dots = 4096;
  std::uint32_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (std::ranges::count(line, '.') > max_dots) {
      return Failure(Error{fmt::format("more than {} dots on one line; split it", max_dots), Fault::bad_input,
                           0, number});
    }
  }
  return {};
}

}  // namespace

Result<Json> parse_toml(std::string_view text) {
  TRY(check_dotted_keys(text));
  const toml::parse_result parsed = toml::parse(text);
  if (parsed) return from_toml(parsed.table(), 0);
  const std::uint32_t line = parsed.error().source().begin.line;
  std::string message = fmt::format("invalid TOML: {}", printable(parsed.error().description()));
  const auto lines = split(text, '\n');
  if (line >= 1 && line <= lines.size() && lines[line - 1].find("\u201C") != std::string_view::npos) {
    message += "; replace the curly quotes with straight ones";
  }
  return Failure(Error{message, Fault::bad_input, 0, line});
}

}  // namespace cofferdam
