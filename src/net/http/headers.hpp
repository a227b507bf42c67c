// The header fields of an HTTP message.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace cofferdam::net {

/// In order. Names are compared without regard to case.
///
///     HttpHeaders headers{{{"Content-Type", "application/json"}}};
struct HttpHeaders {
  std::vector<std::pair<std::string, std::string>> fields;

  /// The first value.
  [[nodiscard]] std::optional<std::string> get(std::string_view name) const;
  [[nodiscard]] std::size_t count(std::string_view name) const;
  /// Replaces every field of that name.
  HttpHeaders& set(std::string_view name, std::string value);
  void erase(std::string_view name);
  /// Content-Type in lower case and without its parameters; empty if there is none.
  [[nodiscard]] std::string media_type() const;
  /// The token of "Authorization: Bearer TOKEN".
  [[nodiscard]] std::optional<std::string> bearer_token() const;
  /// A line for each field. A name or value that could break out of its line is bad input.
  [[nodiscard]] Result<std::string> serialise() const;
};

/// Whether `text` may be a method or a header's name.
bool is_http_token(std::string_view text);

}  // namespace cofferdam::net
