// Reads a table that a person wrote: checks types, and refuses unknown keys with a suggestion.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"

namespace cofferdam {

/// Getters remember the first fault and return something empty, so a reader asks for every key that it knows
/// and then calls `finish` once, before it uses the values.
///
///     Fields fields(table, "[[route]]");
///     route.host = fields.required_text("host");
///     route.port = fields.integer("port", 1, 65535).value_or(443);
///     TRY(fields.finish());
class Fields {
 public:
  /// `table` must outlive this. JSON null counts as an empty table. `name` is for messages.
  Fields(const Json& table, std::string name);

  /// The value of any type, or JSON null if absent.
  const Json& value(std::string_view key);
  std::optional<std::string> text(std::string_view key);
  std::string required_text(std::string_view key);
  /// One of `choices`.
  std::optional<std::string> choice(std::string_view key, std::initializer_list<std::string_view> choices);
  std::optional<bool> flag(std::string_view key);
  std::optional<std::int64_t> integer(std::string_view key, std::int64_t min, std::int64_t max);
  std::optional<double> number(std::string_view key, double min, double max);
  /// "90s", "2h", "1h30m".
  std::optional<Millis> duration(std::string_view key);
  /// "512M", "2GiB", or a number of bytes.
  std::optional<std::uint64_t> size(std::string_view key);
  /// A list of strings; empty if absent.
  std::vector<std::string> texts(std::string_view key);
  /// The items of a list; empty if absent.
  const std::vector<Json>& list(std::string_view key);
  /// The members of a table whose keys the user chooses; empty if absent.
  const std::vector<Json::Member>& entries(std::string_view key);

  /// Remembers a fault in the value of `key`: "`key` in NAME PROBLEM".
  void reject(std::string_view key, std::string_view problem);
  /// The first unknown key, or else the first fault.
  [[nodiscard]] Status finish() const;

 private:
  const Json* typed(std::string_view key, Json::Type type, std::string_view wanted);

  const Json* table_;
  std::string name_;
  std::vector<std::string> known_;
  std::optional<Error> fault_;
};

}  // namespace cofferdam
