// Strict JSON. Numbers keep their exact text, objects keep their order, and duplicate keys are refused.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace cofferdam {

/// A JSON value. Readers never throw: asking for the wrong type gives false, zero or something empty, so
/// check the type first wherever it matters.
///
///     Json event = Json::object({{"host", host}, {"ports", Json::array({80, 443})}});
///     event.set("count", 2);
///     event["ports"].items().size();
class Json {
 public:
  enum class Type : std::uint8_t { null, boolean, number, string, array, object };
  using Member = std::pair<std::string, Json>;

  Json() noexcept;
  Json(std::nullptr_t) noexcept;
  Json(bool value) noexcept;
  Json(double value);  ///< Infinity and NaN become null.
  Json(std::string value) noexcept;
  Json(std::string_view value);
  Json(const char* value);
  Json(const std::vector<std::string>& values);
  template <std::integral T>
    requires(!std::same_as<T, bool> && !std::same_as<T, char>)
  Json(T value) : Json(number(std::to_string(value))) {}
  Json(const void*) = delete;

  Json(const Json&);
  Json(Json&&) noexcept;
  Json& operator=(const Json&);
  Json& operator=(Json&&) noexcept;
  ~Json();

  static Json array(std::initializer_list<Json> items = {});
  static Json object(std::initializer_list<Member> members = {});
  /// `text` must be a number in JSON's grammar.
  static Json number(std::string text);

  [[nodiscard]] Type type() const { return type_; }
  /// "a string", "an array" and so on, for messages.
  [[nodiscard]] std::string_view type_name() const;
  [[nodiscard]] bool is_null() const { return type_ == Type::null; }
  [[nodiscard]] bool is_bool() const { return type_ == Type::boolean; }
  [[nodiscard]] bool is_number() const { return type_ == Type::number; }
  [[nodiscard]] bool is_string() const { return type_ == Type::string; }
  [[nodiscard]] bool is_array() const { return type_ == Type::array; }
  [[nodiscard]] bool is_object() const { return type_ == Type::object; }

  [[nodiscard]] bool is_true() const { return is_bool() && number_ != 0; }
  /// A string's value; empty for other types.
  [[nodiscard]] const std::string& text() const { return is_string() ? text_ : empty_text(); }
  /// A number exactly as it was written; empty for other types.
  [[nodiscard]] const std::string& number_text() const { return is_number() ? text_ : empty_text(); }
  /// The nearest double.
  [[nodiscard]] double to_double() const { return is_number() ? number_ : 0; }
  /// The value, if it is written as an integer that fits.
  [[nodiscard]] std::optional<std::int64_t> to_int() const;
  /// The strings of an array.
  [[nodiscard]] std::vector<std::string> texts() const;

  [[nodiscard]] const std::vector<Json>& items() const { return items_; }
  [[nodiscard]] std::vector<Json>& items() { return items_; }
  [[nodiscard]] const std::vector<Member>& members() const { return members_; }
  [[nodiscard]] std::vector<Member>& members() { return members_; }

  /// Null if absent. Linear in the number of members.
  [[nodiscard]] const Json* find(std::string_view key) const;
  [[nodiscard]] Json* find(std::string_view key);
  /// JSON null if absent.
  const Json& operator[](std::string_view key) const;

  /// Adds or replaces a member; a null value becomes an object first. Returns *this.
  Json& set(std::string_view key, Json value);
  /// Appends an item; a null value becomes an array first. Returns *this.
  Json& push(Json value);
  void erase(std::string_view key);

  /// The line that the value stood on in its file; 0 if unknown.
  [[nodiscard]] std::uint32_t line() const { return line_; }
  void set_line(std::uint32_t line) { line_ = line; }

  /// One line. Control, invisible and direction-changing characters are escaped, so the text is safe on a
  /// terminal. Bytes that are not UTF-8 become U+FFFD: encode arbitrary bytes before they go in.
  [[nodiscard]] std::string dump() const;
  [[nodiscard]] std::string pretty() const;
  /// As `dump`, with keys sorted and numbers in one spelling, so that equal values give equal text.
  [[nodiscard]] std::string canonical() const;

  /// Ignores the order of members, and compares numbers by their exact value.
  friend bool operator==(const Json& left, const Json& right);

 private:
  static const std::string& empty_text();

  Type type_ = Type::null;
  std::uint32_t line_ = 0;
  double number_ = 0;
  std::string text_;
  std::vector<Json> items_;
  std::vector<Member> members_;
};

struct JsonOptions {
  std::size_t max_depth = 64;
  /// Also refuse keys of one object that differ only in case, which some readers take for the same key.
  bool refuse_case_twins = false;
  bool track_lines = false;
};

Result<Json> parse_json(std::string_view text, JsonOptions options = {});
/// Equal for keys that some reader takes for the same.
std::string fold_key(std::string_view key);

/// Bad input at the line of `where`.
template <class... Args>
Failure bad_value(const Json& where, fmt::format_string<Args...> format, Args&&... args) {
  Failure failure = make_failure(Fault::bad_input, 0, format, fmt::make_format_args(args...));
  failure.error().line = where.line();
  return failure;
}

}  // namespace cofferdam
