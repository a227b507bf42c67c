#include "engine/terms/filters.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "base/json/json.hpp"
#include "base/text/text.hpp"

namespace cofferdam::engine {
namespace {

bool has_label(const Variables& labels, const std::string& wanted) {
  const std::size_t equals = wanted.find('=');
  const auto label = labels.find(wanted.substr(0, equals));
  return label != labels.end() && (equals == std::string::npos || label->second == wanted.substr(equals + 1));
}

}  // namespace

Result<Filters> Filters::parse(std::string_view text, std::initializer_list<std::string_view> known) {
  Filters filters;
  if (text.empty()) return filters;
  const Result<Json> parsed = parse_json(text);
  if (!parsed || !parsed->is_object()) return bad_input("invalid filter: it is not a JSON object");
  for (const auto& [name, given] : parsed->members()) {
    if (name != "label" && name != "label!" && std::ranges::count(known, name) == 0)
      return bad_input("invalid filter '{}'", printable(name, 80));
    // Older clients send a list, and newer ones a set.
    std::vector<std::string> values = given.texts();
    if (values.size() != given.items().size() || (!given.is_array() && !given.is_object()))
      return bad_input("invalid filter '{}': it is not a list of strings", printable(name, 80));
    for (const auto& [value, present] : given.members()) values.push_back(value);
    for (const std::string& value : values) {
      if (name == "until") TRY(parse_moment(value));
    }
    if (!values.empty()) filters.values_[name] = std::move(values);
  }
  return filters;
}

bool Filters::any(std::string_view name, const std::function<bool(const std::string&)>& fits) const {
  const auto found = values_.find(name);
  return found == values_.end() || std::ranges::any_of(found->second, fits);
}

bool Filters::is(std::string_view name, std::string_view value) const {
  return any(name, [&](const std::string& wanted) { return wanted == value; });
}

bool Filters::is_flag(std::string_view name, bool value) const {
  return is(name, value ? "true" : "false") || is(name, value ? "1" : "0");
}

bool Filters::finds(std::string_view name, const std::string& text) const {
  return any(name,
             [&](const std::string& wanted) { return RE2::PartialMatch(text, RE2(wanted, RE2::Quiet)); });
}

bool Filters::starts(std::string_view name, std::string_view id) const {
  return any(name, [&](const std::string& wanted) { return id.starts_with(wanted); });
}

bool Filters::passes_labels(const Variables& labels) const {
  const auto lacks = [&](const std::string& wanted) { return !has_label(labels, wanted); };
  return (!has("label") || !any("label", lacks)) && any("label!", lacks);
}

bool Filters::is_old_enough(Time created) const {
  return any("until", [&](const std::string& until) { return created < parse_moment(until).value(); });
}

Result<Time> parse_moment(std::string_view text) {
  constexpr std::int64_t far_future = std::int64_t{1} << 40;
  const std::size_t dot = std::min(text.find('.'), text.size());
  const std::string fraction = std::string(text.substr(std::min(dot + 1, text.size()))) + "000";
  const auto seconds = parse_int(text.substr(0, dot));
  if (seconds && *seconds > -far_future && *seconds < far_future &&
      fraction.find_first_not_of("0123456789") == std::string::npos) {
    return from_millis(*seconds * 1000 + parse_int(fraction.substr(0, 3)).value_or(0));
  }
  if (const auto time = parse_time(text)) return *time;
  if (const auto span = parse_duration(text)) return now() - *span;
  return bad_input("{} is not a time", printable(text, 80));
}

}  // namespace cofferdam::engine
