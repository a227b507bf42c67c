// The families of detectors behind `detect`. Each appends what it finds; `detect` orders and merges.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"

namespace cofferdam::secrets::rules {

/// Raise this with every change to what is detected, so that cached results are dropped.
inline constexpr std::uint32_t revision = 4;

struct Hit {
  std::size_t offset = 0;
  std::string_view kind;  ///< Static text.
  std::string value;
  std::optional<Time> expires;
};
using Hits = std::vector<Hit>;

/// What a file's name says about its content.
enum class FileRole : std::uint8_t {
  ordinary,
  package,   ///< Part of an installed package, and so the publisher's rather than the user's.
  settings,  ///< Holds real settings, as .env does, beside much that is no secret.
  git_config,
  store,  ///< Exists to hold credentials, as NAME = VALUE or in JSON, YAML or XML.
  netrc,
  pgpass,
  bare_token,
};
FileRole role_of(std::string_view path);

/// Tokens that start with their provider's prefix, and JWTs.
void find_tokens(std::string_view text, FileRole role, Hits& hits);
/// PEM, OpenSSH, PGP and PuTTY private keys, also inside a string literal.
void find_private_keys(std::string_view text, Hits& hits);
void find_url_passwords(std::string_view text, FileRole role, Hits& hits);
/// Values that are credentials because of where they stand in a file of this role.
void find_fields(std::string_view text, FileRole role, Hits& hits);
/// The JWT that `text` starts with, if it is signed and no sample.
std::optional<Hit> read_jwt(std::string_view text, FileRole role);

/// Whether a name such as DB_PASSWORD or authToken says that its value is a secret.
bool names_a_secret(std::string_view name);
/// Whether `value` stands in for a secret: a template, a mask or an instruction to the reader.
bool is_stand_in(std::string_view value);
/// Whether `value` is made only of words that people type when any password will do.
bool is_sample_password(std::string_view value);
/// Whether `value` is long and varied enough to have been generated.
bool looks_generated(std::string_view value);

constexpr bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
constexpr bool is_upper(char c) {
  return c >= 'A' && c <= 'Z';
}
constexpr bool is_lower(char c) {
  return c >= 'a' && c <= 'z';
}
constexpr bool is_alnum(char c) {
  return is_digit(c) || is_upper(c) || is_lower(c);
}
constexpr bool is_base64(char c) {
  return is_alnum(c) || c == '+' || c == '/' || c == '=';
}
constexpr bool is_base64url(char c) {
  return is_alnum(c) || c == '-' || c == '_';
}

/// The longest start of `text` whose characters all pass `accept`.
template <class Accept>
constexpr std::string_view leading(std::string_view text, Accept accept) {
  std::size_t size = 0;
  while (size < text.size() && accept(text[size])) ++size;
  return text.substr(0, size);
}

/// As `string_view::find`, which is slow when the first character is common.
std::size_t find_text(std::string_view text, std::string_view wanted, std::size_t from = 0);

}  // namespace cofferdam::secrets::rules
