// The usual credential files, in which a value is a credential because of where it stands.
#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "secrets/detect_rules.hpp"

namespace cofferdam::secrets::rules {
namespace {

struct KnownFile {
  std::string_view ending;  ///< Whole segments of the path.
  FileRole role;
};

constexpr auto known_files = std::to_array<KnownFile>({
    {".netrc", FileRole::netrc},
    {"_netrc", FileRole::netrc},
    {".pgpass", FileRole::pgpass},
    {".vault-token", FileRole::bare_token},
    {".gitconfig", FileRole::git_config},
    {".gitmodules", FileRole::git_config},
    {".git-credentials", FileRole::git_config},
    {"git/credentials", FileRole::git_config},
    {"git/config", FileRole::git_config},
    {"FETCH_HEAD", FileRole::git_config},
    {".npmrc", FileRole::store},
    {".yarnrc.yml", FileRole::store},
    {".pypirc", FileRole::store},
    {"pip.conf", FileRole::store},
    {".my.cnf", FileRole::store},
    {".s3cfg", FileRole::store},
    {".boto", FileRole::store},
    {".dockercfg", FileRole::store},
    {".terraformrc", FileRole::store},
    {".databrickscfg", FileRole::store},
    {"credentials.tfrc.json", FileRole::store},
    {"application_default_credentials.json", FileRole::store},
    {"kubeconfig", FileRole::store},
    {".aws/credentials", FileRole::store},
    {".docker/config.json", FileRole::store},
    {"containers/auth.json", FileRole::store},
    {".kube/config", FileRole::store},
    {"gh/hosts.yml", FileRole::store},
    {".cargo/credentials", FileRole::store},
    {".cargo/credentials.toml", FileRole::store},
    {".gem/credentials", FileRole::store},
    {".m2/settings.xml", FileRole::store},
    {".gradle/gradle.properties", FileRole::store},
    {".azure/accessTokens.json", FileRole::store},
    {".azure/msal_token_cache.json", FileRole::store},
    {".claude/.credentials.json", FileRole::store},
    {".codex/auth.json", FileRole::store},
    {".gemini/oauth_creds.json", FileRole::store},
    {".envrc", FileRole::settings},
    {"terraform.tfvars", FileRole::settings},
    {"credentials", FileRole::settings},
    {"credentials.json", FileRole::settings},
    {"secrets.json", FileRole::settings},
    {"secrets.toml", FileRole::settings},
    {"secrets.yaml", FileRole::settings},
    {"secrets.yml", FileRole::settings},
});

bool ends_with_segments(std::string_view path, std::string_view ending) {
  return path.ends_with(ending) &&
         (path.size() == ending.size() || path[path.size() - ending.size() - 1] == '/');
}

bool is_dotenv(std::string_view name) {
  if (!name.ends_with(".env") && !name.starts_with(".env.")) return false;
  return std::ranges::none_of(std::array{"example", "sample", "template", "dist", "default"},
                              [&](const char* word) { return name.contains(word); });
}

std::size_t offset_in(std::string_view text, std::string_view part) {
  return static_cast<std::size_t>(part.data() - text.data());
}

bool is_blank(char c) {
  return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/// The value that `rest` starts with: to its closing quote, or else to a blank or the start of markup.
std::string_view field_value(std::string_view rest) {
  if (rest.starts_with('"') || rest.starts_with('\'')) {
    return leading(rest.substr(1), [quote = rest[0]](char c) { return c != quote && c != '\n'; });
  }
  return leading(rest, [](char c) { return !is_blank(c) && c != '<' && c != '"'; });
}

bool is_secret_field(std::string_view name, std::string_view value, FileRole role) {
  if (role != FileRole::store) return names_a_secret(name) && looks_generated(value);
  const bool named = names_a_secret(name) || name == "auth" || name == "_auth" || name == "npmAuthIdent";
  return named && value.size() >= 4 && !is_stand_in(value) && value != "null" && value != "true" &&
         value != "false";
}

/// Tells whether ranges, asked about from left to right, touch one of the hits that it was given.
class EarlierHits {
 public:
  explicit EarlierHits(const Hits& hits) {
    for (const Hit& hit : hits) spans_.emplace_back(hit.offset, hit.offset + hit.value.size());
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
    if (!names_a_secret(name) && !lower(name).contains("auth")) continue;
    ++at;
    skip(" \t");
    if (text.substr(at).starts_with('{') || text.substr(at).starts_with('[')) continue;
    const std::string_view value = field_value(text.substr(at));
    // In "https://x-access-token:TOKEN@host" the user reads as a name, but an exact rule has the token
    // already.
    if (is_secret_field(name, value, role) && !earlier.overlap(offset_in(text, value), value.size())) {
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

FileRole role_of(std::string_view path) {
  for (const KnownFile& file : known_files) {
    if (!path.empty() && path.back() == file.ending.back() && ends_with_segments(path, file.ending)) {
      return file.role;
    }
  }
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if ((name == "config" || name == "config.worktree") && path.contains(".git/")) return FileRole::git_config;
  if (path.contains("node_modules/") || path.contains("site-packages/") || path.contains("dist-packages/")) {
    return FileRole::package;
  }
  return is_dotenv(name) ? FileRole::settings : FileRole::ordinary;
}

void find_fields(std::string_view text, FileRole role, Hits& hits) {
  switch (role) {
    case FileRole::ordinary:
    case FileRole::package:
      return;
    case FileRole::git_config:
      find_git_headers(text, hits);
      return find_named_values(text, role, hits);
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
