// The usual credential files, in which a value is a credential because of where it stands.
#include <algorithm>

#include "base/text/text.hpp"
#include "secrets/detect/rules.hpp"

namespace cofferdam::secrets::rules {
namespace {

std::size_t offset_in(std::string_view text, std::string_view part) {
  return static_cast<std::size_t>(part.data() - text.data());
}

bool is_blank(char c) {
  return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/// The value that `rest` starts with: to its closing quote, or else to a blank or the end of its markup.
std::string_view field_value(std::string_view rest) {
  if (rest.starts_with('"') || rest.starts_with('\'')) {
    return leading(rest.substr(1), [quote = rest[0]](char c) { return c != quote && c != '\n'; });
  }
  std::size_t size = 0;
  while (size < rest.size() && !is_blank(rest[size]) && rest[size] != '"' && rest[size] != '\0' &&
         !rest.substr(size).starts_with("</")) {
    ++size;
  }
  return rest.substr(0, size);
}

/// Whether the unquoted `rest` begins as `load_key(` or `keys.all[` does. Some configuration is a program.
bool begins_call(std::string_view rest) {
  const std::string_view callee =
      leading(rest, [](char c) { return is_base64url(c) || c == '.' || c == ':'; });
  return rest.substr(callee.size()).find_first_of("([") == 0 && !looks_random(callee);
}

Naming naming_of_field(std::string_view name, FileRole role) {
  if (role == FileRole::store && (name == "auth" || name == "_auth" || name == "npmAuthIdent"))
    return Naming::secret;
  const Naming naming = naming_of(name);
  // Configuration is full of keys that are only the names of things.
  return role == FileRole::config && naming == Naming::maybe ? Naming::nothing : naming;
}

bool is_secret_field(Naming naming, std::string_view value, FileRole role) {
  if (role == FileRole::config) return looks_random(value);
  if (role != FileRole::store || naming != Naming::secret) return is_named_secret(naming, value);
  return value.size() >= 4 && !is_stand_in(value) && value != "null" && value != "true" && value != "false";
}

/// Tells whether ranges, asked about from left to right, touch one of the hits that it was given.
class EarlierHits {
 public:
  explicit EarlierHits(const Hits& hits) {
    for (const Hit& hit : hits) {
      if (!hit.encoded) spans_.emplace_back(hit.offset, hit.offset + hit.value.size());
    }
    std::ranges::sort(spans_);
  }

  bool overlap(std::size_t begin, std::size_t size) {
    while (next_ < spans_.size() && spans_[next_].second <= begin) ++next_;
    return next_ < spans_.size() && spans_[next_].first < begin + size;
  }

 private:
  std::vector<std::pair<std::size_t, std::size_t>> spans_;
  std::size_t next_ = 0;
};

/// NAME = VALUE, "NAME": "VALUE" and <NAME>VALUE, which covers the formats that these files come in.
void find_named_values(std::string_view text, FileRole role, Hits& hits) {
  EarlierHits earlier(hits);
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view name = leading(text.substr(at), is_base64url);
    at += std::max<std::size_t>(name.size(), 1);
    if (name.empty()) continue;
    const auto skip = [&](std::string_view characters) {
      at += leading(text.substr(at), [&](char c) { return characters.contains(c); }).size();
    };
    skip("\"' \t");
    if (at == text.size() || !std::string_view("=:>").contains(text[at])) continue;
    const Naming naming = naming_of_field(name, role);
    if (naming == Naming::nothing) continue;
    const bool is_tag = text[at++] == '>';
    skip(" \t");
    if (text.substr(at).starts_with('{') || text.substr(at).starts_with('[')) continue;
    const std::string_view value = field_value(text.substr(at));
    // In `optional<Secret> value`, no tag closes.
    const bool is_code = is_tag
                             ? !trim(text.substr(offset_in(text, value) + value.size(), 80)).starts_with("</")
                             : begins_call(text.substr(at));
    if (role == FileRole::config && is_code) continue;
    // In "https://x-access-token:TOKEN@host" the user reads as a name, but an exact rule has the token
    // already.
    if (is_secret_field(naming, value, role) && !earlier.overlap(offset_in(text, value), value.size())) {
      const std::string_view kind = role == FileRole::store ? "credential-file" : "named-secret";
      hits.push_back({offset_in(text, value), kind, std::string(value), std::nullopt});
    }
    at += value.size();
  }
}

void add_stored(std::string_view text, std::string_view value, Hits& hits) {
  if (!is_stand_in(value))
    hits.push_back({offset_in(text, value), "credential-file", std::string(value), {}});
}

void find_netrc_passwords(std::string_view text, Hits& hits) {
  std::string_view previous;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with('#') && previous != "password") {
      at += leading(rest, [](char c) { return c != '\n'; }).size();
      continue;
    }
    const std::string_view word =
        rest.starts_with('"') ? field_value(rest) : leading(rest, [](char c) { return !is_blank(c); });
    at += word.size() + (rest.starts_with('"') ? 2 : 1);
    if (word.empty()) continue;
    if (previous == "password") add_stored(text, word, hits);
    previous = word;
  }
}

void find_pgpass_passwords(std::string_view text, Hits& hits) {
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 5 || line.starts_with('#')) continue;
    add_stored(text, trim(line.substr(offset_in(line, fields[4]))), hits);
  }
}

/// `http.extraheader`, where CI systems leave their token.
void find_git_headers(std::string_view text, Hits& hits) {
  for (const std::string_view line : split(text, '\n')) {
    const std::string lowered = lower(line);
    if (!lowered.contains("extraheader") || !lowered.contains("authorization:")) continue;
    std::string_view value = trim(line);
    if (value.ends_with('"')) value.remove_suffix(1);
    add_stored(text, value.substr(value.find_last_of(" :") + 1), hits);
  }
}

}  // namespace

void find_fields(std::string_view text, FileRole role, Hits& hits) {
  switch (role) {
    case FileRole::ordinary:
    case FileRole::package:
      return;
    case FileRole::git_config:
      find_git_headers(text, hits);
      return find_named_values(text, role, hits);
    case FileRole::config:
    case FileRole::settings:
    case FileRole::store:
      return find_named_values(text, role, hits);
    case FileRole::netrc:
      return find_netrc_passwords(text, hits);
    case FileRole::pgpass:
      return find_pgpass_passwords(text, hits);
    case FileRole::bare_token:
      return add_stored(text, trim(text), hits);
  }
}

}  // namespace cofferdam::secrets::rules
