// Telling a secret from what people write in its place.
#include <algorithm>
#include <array>
#include <bitset>

#include "base/text/text.hpp"
#include "secrets/detect/rules.hpp"

namespace cofferdam::secrets::rules {
namespace {

std::size_t distinct_characters(std::string_view value) {
  std::bitset<256> seen;
  for (const char c : value) seen.set(static_cast<unsigned char>(c));
  return seen.count();
}

bool is_template(std::string_view value) {
  if (value.contains("...") || value.contains("…") || value.contains("***")) return true;
  for (const std::string_view mark : {"${", "$(", "{{", "#{", "%("}) {
    const std::size_t at = value.find(mark);
    if (at == value.npos) continue;
    // A blank may have cut it short. A generated password has such marks too, but seldom in this order.
    const std::string_view rest = value.substr(at + mark.size());
    if (at == 0 || rest.contains(mark[1] == '(' ? ')' : '}') || std::ranges::all_of(rest, is_base64url))
      return true;
  }
  const std::size_t open = value.find('<');
  if (open != value.npos) {
    const std::string_view inner = leading(value.substr(open + 1), is_base64url);
    if (open == 0 || value.substr(open + 1 + inner.size()).starts_with('>')) return true;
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

template <std::size_t count>
bool is_among(std::string_view word, const std::array<std::string_view, count>& words) {
  return std::ranges::find(words, word) != words.end();
}

/// As one word or two.
bool ends_in_secret_word(std::string_view letters) {
  constexpr auto endings =
      std::to_array<std::string_view>({"token", "secret", "password", "passwd", "passphrase", "pwd", "apikey",
                                       "accesskey", "secretkey", "privatekey", "masterkey", "signingkey",
                                       "encryptionkey", "secretkeybase", "credentials", "credential"});
  return std::ranges::any_of(endings, [&](std::string_view ending) { return letters.ends_with(ending); });
}

/// After a secret's word, these say that the value is only about the secret: TOKEN_URL, PASSWORD_MIN_LENGTH.
constexpr auto words_about_a_secret = std::to_array<std::string_view>(
    {"file",    "files",   "path",     "dir",         "url",      "uri",       "endpoint", "host",
     "name",    "names",   "id",       "ids",         "arn",      "ref",       "hash",     "digest",
     "sha",     "sha256",  "checksum", "fingerprint", "length",   "size",      "ttl",      "expiry",
     "expires", "timeout", "type",     "header",      "prefix",   "pattern",   "regex",    "format",
     "field",   "label",   "version",  "command",     "cmd",      "helper",    "provider", "algorithm",
     "address", "env",     "var",      "user",        "username", "encrypted", "policy",   "class",
     "method",  "issuer",  "audience", "scope",       "location", "store",     "data"});

/// Before "key" or "token", these say that it opens nothing.
constexpr auto words_of_open_keys = std::to_array<std::string_view>(
    {"public", "pub", "publishable", "site", "cache", "primary", "foreign", "partition", "sort",
     "idempotency", "gpg", "pgp", "host", "project", "page", "search", "instrumentation"});

/// Whether `letters` could be said aloud.
bool is_pronounceable(std::string_view letters) {
  std::size_t vowels = 0;
  std::size_t consonants = 0;
  for (const char c : letters) {
    const bool is_vowel = std::string_view("aeiouy").contains(static_cast<char>(c | 32));
    vowels += is_vowel ? 1 : 0;
    consonants = is_vowel ? 0 : consonants + 1;
    if (consonants == 5) return false;
  }
  return letters.size() >= 4 && vowels * 5 >= letters.size();
}

/// How many characters of `value` lie in words, as code and prose spell them.
std::size_t letters_in_words(std::string_view value) {
  std::size_t count = 0;
  while (!value.empty()) {
    std::string_view run = leading(value, is_upper);
    if (run.size() <= 1)
      run = value.substr(0, run.size() + leading(value.substr(run.size()), is_lower).size());
    if (is_pronounceable(run)) count += run.size();
    value.remove_prefix(std::max<std::size_t>(run.size(), 1));
  }
  return count;
}

/// A place where a secret is kept, or a form of it that does not give it away.
bool is_reference(std::string_view value) {
  constexpr auto starts = std::to_array<std::string_view>(
      {"./", "../", "~/", "ENC[", "ENC(", "encrypted:", "arn:", "vault:", "$2a$", "$2b$", "$2y$", "$6$",
       "$argon2", "pbkdf2", "sha256:", "sha256-", "sha512-"});
  return std::ranges::any_of(starts, [&](std::string_view start) { return value.starts_with(start); }) ||
         value.contains("://") || (value.starts_with('/') && (value.contains('.') || value.size() != 40));
}

bool could_be_generated(std::string_view value) {
  return value.size() >= 12 && distinct_characters(value) >= 8 && !is_reference(value) &&
         !value.contains(' ') && !is_stand_in(value) && !is_sample_password(value);
}

}  // namespace

std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (!is_alnum(name[at])) continue;
    if (at == 0 || !is_alnum(name[at - 1]) || (is_upper(name[at]) && is_lower(name[at - 1])))
      words.emplace_back();
    words.back() += is_upper(name[at]) ? static_cast<char>(name[at] | 32) : name[at];
  }
  return words;
}

Naming naming_of(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  Naming naming = Naming::nothing;
  std::string letters;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string_view word =
        std::string_view(words[at]).substr(0, words[at].find_last_not_of("0123456789") + 1);
    letters += word;
    if (is_among(words[at], words_about_a_secret)) {
      naming = Naming::nothing;
    } else if (word.empty()) {
      continue;
    } else if (ends_in_secret_word(letters) || (at > 0 && (word == "pass" || word == "pat"))) {
      naming = at > 0 && words[at - 1] == "page" ? Naming::nothing : Naming::secret;
    } else if (at > 0 && (word == "key" || word == "auth" || word == "pw") && naming == Naming::nothing &&
               !is_among(words[at - 1], words_of_open_keys)) {
      naming = Naming::maybe;
    }
  }
  return letters == "pwd" || letters == "oldpwd" || letters.contains("public") ? Naming::nothing : naming;
}

bool is_named_secret(Naming naming, std::string_view value) {
  return naming == Naming::secret ? looks_generated(value) : naming == Naming::maybe && looks_random(value);
}

bool is_stand_in(std::string_view value) {
  if (value.empty() || is_template(value)) return true;
  if (value.find_first_not_of("xX0*#._-") == value.npos) return true;
  const std::string lowered = lower(value);
  // Each is long enough not to turn up in a random token.
  constexpr auto marks = std::to_array<std::string_view>(
      {"example", "placeholder", "redacted", "changeme", "change_me", "change-me", "xxxxxxxx", "your_",
       "your-", "replace_me", "replace-me", "insert_", "insert-", "django-insecure",
       // How the key starts that every Azure storage emulator has.
       "eby8vdm02xnocqfl"});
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
    if (word == words.end() && !rest.starts_with("a ")) return rest.size() == 1;
    rest.remove_prefix(word == words.end() ? 2 : word->size());
  }
  return true;
}

bool looks_generated(std::string_view value) {
  if (!could_be_generated(value)) return false;
  const bool upper = std::ranges::any_of(value, is_upper);
  const bool small = std::ranges::any_of(value, is_lower);
  return (std::ranges::any_of(value, is_digit) && (upper || small)) ||
         (upper && small && value.size() >= 20) || looks_random(value);
}

bool looks_random(std::string_view value) {
  if (value.size() < 16 || !could_be_generated(value)) return false;
  const auto separators = static_cast<std::size_t>(
      std::ranges::count_if(value, [](char c) { return std::string_view("._-/:,").contains(c); }));
  const bool is_text = std::ranges::any_of(value, [](char c) { return (c & 0x80) != 0; });
  const bool has_letter = std::ranges::any_of(value, [](char c) { return is_upper(c) || is_lower(c); });
  return has_letter && !is_text && separators * 6 <= value.size() &&
         (letters_in_words(value) + separators) * 5 < value.size() * 3;
}

}  // namespace cofferdam::secrets::rules
