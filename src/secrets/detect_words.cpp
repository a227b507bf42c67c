// Telling a secret from what people write in its place.
#include <algorithm>
#include <array>
#include <bitset>

#include "base/text.hpp"
#include "secrets/detect_rules.hpp"

namespace cofferdam::secrets::rules {
namespace {

std::size_t distinct_characters(std::string_view value) {
  std::bitset<256> seen;
  for (const char c : value) seen.set(static_cast<unsigned char>(c));
  return seen.count();
}

bool is_template(std::string_view value) {
  for (const std::string_view mark : {"${", "$(", "{{", "#{", "%(", "<", "...", "…", "***"}) {
    if (value.contains(mark)) return true;
  }
  const auto is_name = [](char c) { return is_upper(c) || is_digit(c) || c == '_'; };
  const bool variable = value.starts_with('$') && std::ranges::all_of(value.substr(1), is_name);
  const bool enclosed = (value.starts_with('{') && value.ends_with('}')) ||
                        (value.starts_with('[') && value.ends_with(']')) ||
                        (value.starts_with('%') && value.ends_with('%'));
  return variable || enclosed || value == "%s" || value == "%v";
}

/// Tests of URL parsers put punctuation into the word itself: "p@ssword", "passwo^rd".
bool is_punctuated_password(std::string lowered) {
  std::erase_if(lowered, [](char c) { return !is_alnum(c); });
  const std::string_view word = "password";
  for (std::size_t gap = 0; gap <= word.size(); ++gap) {
    if (lowered == std::string(word).erase(gap, 1)) return true;
  }
  return false;
}

}  // namespace

bool names_a_secret(std::string_view name) {
  std::string letters;
  for (const char c : lower(name)) {
    if (is_alnum(c)) letters += c;
  }
  if (letters == "pwd" || letters == "oldpwd" || letters.contains("public")) return false;
  constexpr auto endings =
      std::to_array<std::string_view>({"token", "secret", "password", "passwd", "passphrase", "pwd", "apikey",
                                       "accesskey", "secretkey", "privatekey", "masterkey", "signingkey",
                                       "encryptionkey", "secretkeybase", "credentials", "credential"});
  const std::string lowered = lower(name);
  return std::ranges::any_of(endings, [&](std::string_view ending) { return letters.ends_with(ending); }) ||
         lowered.ends_with("_pass") || lowered.ends_with("_pat");
}

bool is_stand_in(std::string_view value) {
  if (value.empty() || is_template(value)) return true;
  if (value.find_first_not_of("xX0*#._-") == value.npos) return true;
  const std::string lowered = lower(value);
  // Each is long enough not to turn up in a random token.
  constexpr auto marks = std::to_array<std::string_view>(
      {"example", "placeholder", "redacted", "changeme", "change_me", "change-me", "xxxxxxxx", "your_",
       "your-", "replace_me", "replace-me", "insert_", "insert-"});
  return std::ranges::any_of(marks, [&](std::string_view mark) {
    if (!mark.starts_with("your")) return lowered.contains(mark);
    const std::size_t at = lowered.find(mark);
    return at != lowered.npos && (at == 0 || !is_alnum(lowered[at - 1]));
  });
}

bool is_sample_password(std::string_view value) {
  // A longer word stands before its own start.
  constexpr auto words = std::to_array<std::string_view>(
      {"password", "passwd", "passphrase", "pass", "pwd",   "pw",       "secret", "token", "username",
       "user",     "my",     "your",       "the",  "some",  "foo",      "bar",    "baz",   "qux",
       "testing",  "test",   "dummy",      "fake", "admin", "root",     "guest",  "proxy", "postgres",
       "mysql",    "redis",  "db",         "dev",  "api",   "key",      "abc",    "xyz",   "123456",
       "12345",    "1234",   "123",        "here", "auth",  "personal", "access", "word"});
  const std::string lowered = lower(value);
  if (is_punctuated_password(lowered)) return true;
  for (std::string_view rest = lowered; !rest.empty();) {
    if (!is_alnum(rest[0])) {
      rest.remove_prefix(1);
      continue;
    }
    const auto* word = std::ranges::find_if(words, [&](std::string_view w) { return rest.starts_with(w); });
    if (word == words.end()) return rest.size() == 1;
    rest.remove_prefix(word->size());
  }
  return true;
}

bool looks_generated(std::string_view value) {
  if (value.size() < 12 || distinct_characters(value) < 8) return false;
  const bool is_location = value.starts_with("./") || value.starts_with("~/") || value.contains("://") ||
                           (value.starts_with('/') && (value.contains('.') || value.size() != 40));
  if (is_location || value.contains(' ') || is_stand_in(value) || is_sample_password(value)) return false;
  const bool upper = std::ranges::any_of(value, is_upper);
  const bool small = std::ranges::any_of(value, is_lower);
  return (std::ranges::any_of(value, is_digit) && (upper || small)) || (upper && small && value.size() >= 20);
}

}  // namespace cofferdam::secrets::rules
