// Builds Json values from the events of Boost.JSON's parser.

#include <algorithm>
#include <boost/json/basic_parser_impl.hpp>

#include "base/json/json.hpp"
#include "base/json/surrogates.hpp"
#include "base/text/text.hpp"

namespace cofferdam {

std::string fold_key(std::string_view key) {
  // Go's JSON reader also takes the Kelvin sign for "k" and the long s for "s".
  return replace_all(replace_all(lower(key), "\u212A", "k"), "\u017F", "s");
}

namespace {

/// A value takes about a hundred bytes in memory, however few it takes in the text.
std::size_t max_json_values(std::string_view text) {
  return std::max<std::size_t>(1'000'000, text.size() / 8);
}

/// A quick answer for small objects: the keys are ASCII, and differ in more than case.
bool are_plainly_distinct(const std::vector<Json::Member>& members) {
  for (auto later = members.begin(); later != members.end(); ++later) {
    const std::string& key = later->first;
    if (std::ranges::any_of(key, [](char byte) { return (byte & 0x80) != 0; })) return false;
    const auto is_twin = [&](const Json::Member& earlier) {
      return earlier.first.size() == key.size() && equal_ignoring_case(earlier.first, key);
    };
    if (std::any_of(members.begin(), later, is_twin)) return false;
  }
  return true;
}

class JsonBuilder {
 public:
  using Code = boost::json::error_code;
  using View = boost::json::string_view;
  static constexpr std::size_t max_object_size = -1;
  static constexpr std::size_t max_array_size = -1;
  static constexpr std::size_t max_key_size = -1;
  static constexpr std::size_t max_string_size = -1;

  JsonBuilder(bool refuse_case_twins, std::size_t max_values)
      : refuse_case_twins_(refuse_case_twins), max_values_(max_values) {
    open_.reserve(6);
  }

  bool on_document_begin(Code&) { return true; }
  bool on_document_end(Code&) { return true; }
  bool on_array_begin(Code& code) { return count(code) && open(Json::array()); }
  bool on_object_begin(Code& code) { return count(code) && open(Json::object()); }
  bool on_array_end(std::size_t, Code&) { return close(); }
  bool on_object_end(std::size_t, Code& code) { return keys_are_distinct(code) && close(); }
  bool on_key_part(View part, std::size_t, Code&) { return gather(part); }
  bool on_string_part(View part, std::size_t, Code&) { return gather(part); }
  bool on_number_part(View part, Code&) { return gather(part); }
  bool on_key(View part, std::size_t, Code&) {
    std::vector<Json::Member>& members = open_.back().members();
    if (members.empty()) members.reserve(4);
    members.emplace_back(take(part), Json());
    return true;
  }
  bool on_string(View part, std::size_t, Code& code) { return count(code) && add(take(part)); }
  bool on_int64(std::int64_t, View part, Code& code) { return count(code) && add(Json::number(take(part))); }
  bool on_uint64(std::uint64_t, View part, Code& code) {
    return count(code) && add(Json::number(take(part)));
  }
  bool on_double(double, View part, Code& code) { return count(code) && add(Json::number(take(part))); }
  bool on_bool(bool value, Code& code) { return count(code) && add(value); }
  bool on_null(Code& code) { return count(code) && add(Json()); }
  bool on_comment_part(View, Code&) { return true; }
  bool on_comment(View, Code&) { return true; }

  Json result;
  std::uint32_t line = 0;
  std::optional<Error> fault;

 private:
  bool count(Code& code) {
    if (++values_ <= max_values_) return true;
    fault =
        Error{fmt::format("the JSON holds more than {} values, the most for a text of its size", max_values_),
              Fault::bad_input, 0, line};
    code = boost::json::error::syntax;
    return false;
  }

  bool gather(View part) {
    pending_.append(part.data(), part.size());
    return true;
  }

  std::string take(View last_part) {
    if (pending_.empty()) return {last_part.data(), last_part.size()};
    gather(last_part);
    return std::exchange(pending_, {});
  }

  bool open(Json container) {
    open_.emplace_back(std::move(container)).set_line(line);
    return true;
  }

  bool close() {
    Json container = std::move(open_.back());
    open_.pop_back();
    return add(std::move(container));
  }

  bool add(Json value) {
    if (value.line() == 0) value.set_line(line);
    if (open_.empty()) {
      result = std::move(value);
    } else if (open_.back().is_array()) {
      open_.back().push(std::move(value));
    } else {
      open_.back().members().back().second = std::move(value);
    }
    return true;
  }

  bool keys_are_distinct(Code& code) {
    const auto& members = open_.back().members();
    if (members.size() < 2 || (members.size() <= 8 && are_plainly_distinct(members))) return true;
    std::vector<std::string> folded;
    std::vector<std::pair<std::string_view, std::size_t>> keys;
    folded.reserve(refuse_case_twins_ ? members.size() : 0);
    keys.reserve(members.size());
    for (const auto& [key, value] : members) {
      keys.emplace_back(refuse_case_twins_ ? folded.emplace_back(fold_key(key)) : key, keys.size());
    }
    std::ranges::sort(keys);
    const auto twin = std::ranges::adjacent_find(keys, {}, [](const auto& key) { return key.first; });
    if (twin == keys.end()) return true;
    const std::string& first = members[twin->second].first;
    const auto& [second, value] = members[(twin + 1)->second];
    fault = (first == second ? bad_value(value, "duplicate key \"{}\"", printable(first, 80))
                             : bad_value(value, "the keys \"{}\" and \"{}\" differ only in case",
                                         printable(first, 80), printable(second, 80)))
                .error();
    code = boost::json::error::syntax;
    return false;
  }

  bool refuse_case_twins_;
  std::size_t max_values_;
  std::size_t values_ = 0;
  std::vector<Json> open_;
  std::string pending_;
};

/// The mistakes that people make when they write or paste JSON. `at` is where the parser stopped.
std::optional<std::string> usual_json_mistake(std::string_view text, std::size_t at) {
  const std::string_view rest = trim(text.substr(at));
  if (trim(text).empty()) return "it is empty";
  if (text.substr(0, 4).contains('\0')) return "it looks like UTF-16 or UTF-32, and must be UTF-8";
  if (rest.starts_with("//") || rest.starts_with("/*") || rest.starts_with('#'))
    return "JSON has no comments";
  if (rest.starts_with("NaN") || rest.starts_with("Infinity"))
    return "JSON has no NaN or Infinity; write null";
  if (rest.starts_with("```")) return "remove the ``` lines around it";
  if (rest.starts_with('\'') || rest.starts_with("\u201C")) return "strings need straight double quotes";
  if ((rest.starts_with('}') || rest.starts_with(']')) && trim(text.substr(0, at)).ends_with(',')) {
    return "remove the comma before the closing bracket";
  }
  return std::nullopt;
}

}  // namespace

Result<Json> parse_json(std::string_view text, JsonOptions options) {
  boost::json::parse_options limits;
  limits.max_depth = options.max_depth;
  boost::json::basic_parser<JsonBuilder> parser(limits, options.refuse_case_twins, max_json_values(text));
  JsonBuilder& builder = parser.handler();
  boost::json::error_code code;
  std::size_t at = 0;
  std::size_t piece_start = 0;
  // The parser reports no positions, so lines are counted by feeding it one at a time.
  do {
    piece_start = at;
    const std::size_t newline = options.track_lines ? text.find('\n', at) : std::string_view::npos;
    const std::size_t end = newline == std::string_view::npos ? text.size() : newline + 1;
    if (options.track_lines) ++builder.line;
    at += parser.write_some(end < text.size(), text.data() + at, end - at, code);
  } while (!code && !parser.done() && at < text.size());

  if (builder.fault) return Failure(*builder.fault);
  if (!code && text.find_first_not_of(" \t\r\n", at) == std::string_view::npos)
    return std::move(builder.result);
  if (const auto mended = mend_surrogates(text)) return parse_json(*mended, options);
  std::string cause = usual_json_mistake(text, at).value_or(code ? code.message() : "more follows the value");
  if (code == boost::json::error::too_deep) cause = fmt::format("nested deeper than {}", options.max_depth);
  return Failure(Error{fmt::format("invalid JSON at column {}: {}", at - piece_start + 1, cause),
                       Fault::bad_input, 0, builder.line});
}

}  // namespace cofferdam
