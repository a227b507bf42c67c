#include "config/sections/secrets_section.hpp"

#include <algorithm>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/path_lists.hpp"

namespace cofferdam::config {
namespace {

using SourceKind = secrets::Source::Kind;

constexpr std::size_t max_secret_name = 64;

bool is_made_of_word_characters(std::string_view text, std::string_view others) {
  return std::ranges::all_of(text, [&](char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') ||
           others.contains(byte);
  });
}

bool looks_like_program(const std::string& path, mode_t mode) {
  const auto has_ending = [&](std::string_view ending) { return path.ends_with(ending); };
  return (mode & 0111) != 0 ||
         std::ranges::any_of(split(".sh .bash .py .js .mjs .cjs .ts .rb .pl", ' '), has_ending);
}

/// A command runs on the host, so a script of the project that it names must not change unreviewed. Any other
/// file that it names probably holds the value.
void note_command_files(std::string words, std::vector<std::string>& holders, Origin& origin) {
  std::ranges::replace_if(
      words, [](char byte) { return std::string_view("\t\n\"'<|;&()=`").contains(byte); }, ' ');
  for (const std::string_view word : split(words, ' ')) {
    if (word.empty() || word.starts_with('>')) continue;
    const std::string path = origin.resolve(word);
    const std::optional<struct stat> status = status_of(real_path(path).value_or(path));
    if (!status || !S_ISREG(status->st_mode)) continue;
    if (!looks_like_program(path, status->st_mode)) {
      holders.push_back(path);
    } else if (is_within(path, origin.folder)) {
      origin.refer(path);
    }
  }
}

void read_secret_source(Fields& fields, SecretEntry& entry, Origin& origin) {
  secrets::Source& source = entry.source;
  const std::string from = fields.required_text("from");
  const std::string kind = from.substr(0, from.find(':') + 1);
  source.where = trim(std::string_view(from).substr(kind.size()));
  // What stands here by mistake may be the value itself, so the message does not repeat it.
  if (source.where.empty() || (kind != "env:" && kind != "file:" && kind != "command:")) {
    fields.reject(
        "from", "must be env:NAME, file:PATH or command:COMMAND; the value itself never stands in a config");
  } else if (kind == "env:") {
    if (!can_name_variable(source.where))
      fields.reject("from", "must give a variable's name after env:, with no $");
  } else if (kind == "file:") {
    source.kind = SourceKind::file;
    source.where = origin.resolve(source.where);
    entry.holders.push_back(source.where);
  } else {
    source.kind = SourceKind::command;
    source.directory = origin.folder;
    note_command_files(source.where, entry.holders, origin);
  }
  source.field = fields.text("field").value_or("");
  source.expires_field = fields.text("expires_field").value_or("");
  source.refresh = fields.duration("refresh");
  source.help = fields.text("help").value_or("");
  if (!source.expires_field.empty() && source.field.empty()) fields.reject("expires_field", "needs `field`");
  if (source.refresh && source.kind != SourceKind::command) {
    fields.reject("refresh", "is for a command; a file is read again whenever it changes");
  }
}

void read_issuer(Fields& fields, SecretEntry& entry, Origin& origin) {
  entry.revoke = trim(fields.text("revoke").value_or(""));
  note_command_files(entry.revoke, entry.holders, origin);
  entry.check = fields.text("check").value_or("");
  if (!entry.check.empty() && !entry.check.starts_with("https://"))
    fields.reject("check", "must start with https://");
  if (entry.revoke.empty() != entry.check.empty())
    fields.reject(entry.revoke.empty() ? "check" : "revoke",
                  "needs both `revoke`, a command, and `check`, a URL that then refuses the secret");
  if (!fields.value("scopes").is_null()) entry.scopes = fields.texts("scopes");
}

Result<secrets::OAuth> read_oauth(const Json& table, const std::string& name) {
  Fields fields(table, fmt::format("[secrets.{}.oauth]", name));
  secrets::OAuth oauth{.token_url = fields.required_text("token_url"),
                       .client_id = fields.text("client_id").value_or(""),
                       .scope = fields.text("scope").value_or(""),
                       .refresh_field = fields.required_text("refresh_field"),
                       .id_field = fields.text("id_field").value_or(""),
                       .refreshed_field = fields.text("refreshed_field").value_or(""),
                       .json = fields.choice("body", {"form", "json"}) == "json"};
  if (!oauth.token_url.starts_with("https://")) fields.reject("token_url", "must start with https://");
  TRY(fields.finish());
  return oauth;
}

std::string read_home_path(Fields& fields, std::string_view key, const std::string& written,
                           const Origin& origin) {
  std::string path = origin.resolve(written);
  if (!written.starts_with("~/") || !is_within(path, origin.host.home) || path == origin.host.home) {
    fields.reject(key, "must be a file in the sandbox's home, starting with ~/");
  }
  return path;
}

Result<SecretEntry> read_secret_entry(const std::string& name, const Json& table, Origin& origin) {
  if (name.empty() || name.size() > max_secret_name || !is_made_of_word_characters(name, "_-.")) {
    return bad_value(table, "`{}` cannot name a secret: use up to {} letters, digits, `_`, `-` and `.`",
                     printable(name, max_secret_name), max_secret_name);
  }
  Fields fields(table, fmt::format("[secrets.{}]", name));
  SecretEntry entry{.name = name};
  read_secret_source(fields, entry, origin);
  read_issuer(fields, entry, origin);

  const Json& variable = fields.value("env");
  entry.variables = variable.is_string() ? std::vector{variable.text()} : fields.texts("env");
  if (!std::ranges::all_of(entry.variables, can_name_variable)) fields.reject("env", "must name variables");
  entry.prefix = fields.text("prefix").value_or("");
  if (!is_made_of_word_characters(entry.prefix, "_-."))
    fields.reject("prefix", "may hold letters, digits, `_`, `-` and `.`");
  if (const auto file = fields.text("file")) entry.file = read_home_path(fields, "file", *file, origin);
  entry.login = fields.value("login");
  if (!entry.login.is_null() && (!entry.login.is_object() || entry.file.empty())) {
    fields.reject("login", "must be a table, and needs `file`");
  }
  const Json& oauth = fields.value("oauth");
  if (!oauth.is_null() && (entry.source.kind != SourceKind::file || entry.source.field.empty())) {
    fields.reject("oauth",
                  "needs a file: source and its `field`, so that a renewed token can be written back");
  }
  TRY(fields.finish());
  if (!oauth.is_null()) entry.source.oauth = TRY(read_oauth(oauth, name));
  return entry;
}

Result<GitSigning> read_git_signing(const Json& table, const Origin& origin) {
  Fields fields(table, "[agent.signing]");
  GitSigning signing{.is_openpgp = fields.choice("format", {"ssh", "openpgp"}) == "openpgp",
                     .key = fields.required_text("key"),
                     .tags = fields.flag("tags").value_or(false)};
  if (!signing.is_openpgp) signing.key = origin.resolve(signing.key);
  TRY(fields.finish());
  return signing;
}

/// A list of texts is their sequence, so that several presets can add to one file.
Json agent_file_content(const Json& written) {
  const bool is_pieces = written.is_array() && std::ranges::all_of(written.items(), &Json::is_string);
  return is_pieces ? Json(join(written.texts(), "")) : written;
}

Status read_agent_settings(const Json& table, SecretsSection& section, const Origin& origin) {
  Fields fields(table, "[agent]");
  section.git_identity = fields.flag("git_identity").value_or(false);
  for (const std::string& path : read_paths(fields, "share"))
    section.shared.push_back(read_home_path(fields, "share", path, origin));
  for (const std::string& path : read_paths(fields, "settings"))
    section.settings.push_back(read_home_path(fields, "settings", path, origin));
  const std::vector<Json::Member>& files = fields.entries("files");
  for (const auto& [path, written] : files) {
    const Json content = agent_file_content(written);
    if (!content.is_string() && !content.is_object())
      fields.reject("files", "must give each path a string or a table");
    section.files.push_back({read_home_path(fields, "files", path, origin), content});
  }
  const Json& signing = fields.value("signing");
  TRY(fields.finish());
  if (!signing.is_null()) section.signing = TRY(read_git_signing(signing, origin));
  return {};
}

}  // namespace

bool can_name_variable(std::string_view name) {
  return !name.empty() && is_made_of_word_characters(name, "_") && (name[0] < '0' || name[0] > '9');
}

Result<SecretsSection> read_secrets_section(Fields& top, Origin& origin) {
  const std::vector<Json::Member>& tables = top.entries("secrets");
  const Json& agent = top.value("agent");
  SecretsSection section;
  std::map<std::string, std::string> owners;
  for (const auto& [name, table] : tables) {
    section.secrets.push_back(TRY(read_secret_entry(name, table, origin)));
    for (const std::string& variable : section.secrets.back().variables) {
      const auto [owner, added] = owners.emplace(variable, name);
      if (!added)
        return bad_value(table["env"], "the secrets `{}` and `{}` both set {}", owner->second, name,
                         variable);
    }
  }
  TRY(read_agent_settings(agent, section, origin));
  return section;
}

}  // namespace cofferdam::config
