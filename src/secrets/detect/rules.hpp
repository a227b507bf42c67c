// The families of detectors behind `detect`. Each appends what it finds; `detect` orders and merges.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "secrets/detect/places.hpp"

namespace cofferdam::secrets::rules {

/// Raise this with every change to the detectors' code, so that cached results are dropped. A change to
/// their tables does that by itself.
inline constexpr std::uint32_t revision = 6;

struct Hit {
  std::size_t offset = 0;
  std::string_view kind;  ///< Static text.
  std::string value;
  std::optional<Time> expires;
  bool encoded = false;  ///< The text holds the value in another form.
};
using Hits = std::vector<Hit>;

/// Tokens of the providers' formats, and JWTs; also within base64.
void find_tokens(std::string_view text, FileRole role, Hits& hits);
/// PEM, OpenSSH, PGP and PuTTY private keys, also inside a string literal; and a file that is a key in DER.
void find_private_keys(std::string_view text, FileRole role, Hits& hits);
void find_url_passwords(std::string_view text, FileRole role, Hits& hits);
/// Values that are credentials because of where they stand in a file of this role.
void find_fields(std::string_view text, FileRole role, Hits& hits);
/// The JWT that `text` starts with, if it is signed and no sample.
std::optional<Hit> read_jwt(std::string_view text, FileRole role);

/// What a name says of its value.
enum class Naming : std::uint8_t {
  nothing,
  maybe,   ///< MAPS_KEY, but CACHE_KEY too.
  secret,  ///< DB_PASSWORD_PROD, authToken.
};
Naming naming_of(std::string_view name);
/// The words of DB_PASSWORD, db-password or dbPassword, in small letters.
std::vector<std::string> words_of(std::string_view name);
/// Whether a variable or a setting of this name and value is a secret.
bool is_named_secret(Naming naming, std::string_view value);
/// Whether `value` stands in for a secret: a template, a mask or an instruction to the reader.
bool is_stand_in(std::string_view value);
/// Whether `value` is made only of words that people type when any password will do.
bool is_sample_password(std::string_view value);
/// Whether `value` is long and varied enough to have been generated.
bool looks_generated(std::string_view value);
/// Stricter: it is not even made of words.
bool looks_random(std::string_view value);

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
