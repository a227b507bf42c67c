#include "secrets/sources/credential.hpp"

#include <algorithm>
#include <string>

#include "base/text/encoding.hpp"
#include "base/text/lookalikes.hpp"
#include "base/text/text.hpp"

namespace cofferdam::secrets {
namespace {

/// As seconds this is the year 5138, and as milliseconds 1973.
constexpr double first_millisecond_stamp = 1e11;
constexpr double last_millisecond_stamp = 1e14;

Status check_value(std::string_view value) {
  if (value.empty()) return bad_input("it is empty");
  if (value.size() > max_value_size) return bad_input("it is longer than {}", format_size(max_value_size));
  if (value.contains('\n')) {
    return bad_input("it has several lines; give the value alone, or name a `field` if it is JSON");
  }
  const auto is_control = [](char byte) { return static_cast<unsigned char>(byte) < 0x20 || byte == 0x7f; };
  if (std::ranges::any_of(value, is_control)) return bad_input("it holds a control character");
  if (has_stray_end(value))
    return bad_input("it has a no-break space or an invisible character at one end; paste it again without");
  if (is_placeholder(value)) return bad_input("it is a placeholder from a sandbox, not a credential");
  return {};
}

Credential aws_credential(const Json& document) {
  Credential credential;
  std::string value = document["AccessKeyId"].text();
  for (const char* key : {"SecretAccessKey", "SessionToken"}) {
    if (!document[key].text().empty()) value.append(":").append(document[key].text());
  }
  credential.value = Secret(value);
  credential.expires = read_moment(document["Expiration"]);
  wipe(value);
  return credential;
}

Result<Credential> json_credential(const Source& source, const Json& document) {
  const Json& value = field_at(document, source.field);
  if (!value.is_string()) return bad_input("it has no string at `{}`", source.field);
  Credential credential{.value = Secret(trim(value.text()))};
  if (!source.expires_field.empty()) {
    const Json& expiry = field_at(document, source.expires_field);
    credential.expires = read_moment(expiry);
    if (!credential.expires && !expiry.is_null())
      return bad_input("`{}` in it is not a time such as 2030-01-31T12:00:00Z, or seconds since 1970",
                       source.expires_field);
  }
  if (source.oauth) {
    for (const std::string& field : {source.oauth->refresh_field, source.oauth->id_field}) {
      if (const Json& token = field_at(document, field); token.is_string())
        credential.companions.emplace_back(token.text());
    }
  }
  return credential;
}

/// In "KEY_ID:SECRET_KEY:SESSION_TOKEN" and "USER:PASSWORD", what follows the first part is secret by itself.
void add_secret_parts(Credential& credential) {
  constexpr std::size_t min_part_size = 16;
  const std::vector<std::string_view> parts = split(credential.value.reveal(), ':');
  if (parts.size() > 3 || credential.value.reveal().contains("://")) return;
  for (std::size_t at = 1; at < parts.size(); ++at) {
    if (parts[at].size() >= min_part_size) credential.companions.emplace_back(parts[at]);
  }
}

}  // namespace

std::string Source::describe() const {
  return (kind == Kind::variable ? "env:" : kind == Kind::file ? "file:" : "command:") + where;
}

Result<Credential> read_credential(const Source& source, std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  text = trim(text);
  const Result<Json> parsed = text.starts_with('{') ? parse_json(text) : Json();
  const Json document = parsed.value_or(Json());
  Credential credential;
  if (!source.field.empty()) {
    // Other messages quote keys, and a key may be secret.
    if (!parsed && parsed.error().message.starts_with("invalid JSON"))
      return bad_input("it has no `{}`: {}", source.field, parsed.error().message);
    if (document.is_null()) return bad_input("it is not a JSON object, so it has no `{}`", source.field);
    credential = TRY(json_credential(source, document));
  } else if (document["AccessKeyId"].is_string() && document["SecretAccessKey"].is_string()) {
    credential = aws_credential(document);
  } else {
    credential.value = Secret(text);
  }
  TRY(check_value(credential.value.reveal()));
  add_secret_parts(credential);
  if (!document.is_null()) credential.document = Secret(text);
  if (!credential.expires) credential.expires = read_moment(token_claims(credential.value.reveal())["exp"]);
  return credential;
}

const Json& field_at(const Json& document, std::string_view path) {
  const std::size_t dot = path.find('.');
  if (dot == std::string_view::npos || document.find(path) != nullptr) return document[path];
  return field_at(document[path.substr(0, dot)], path.substr(dot + 1));
}

void set_field_at(Json& document, std::string_view path, Json value) {
  const std::size_t dot = path.find('.');
  if (dot == std::string_view::npos || document.find(path) != nullptr) {
    document.set(path, std::move(value));
    return;
  }
  const std::string_view key = path.substr(0, dot);
  if (!document[key].is_object()) document.set(key, Json::object());
  set_field_at(*document.find(key), path.substr(dot + 1), std::move(value));
}

std::optional<Time> read_moment(const Json& value) {
  if (value.is_string()) return parse_time(value.text());
  const double stamp = std::min(value.to_double(), last_millisecond_stamp);
  if (stamp <= 0) return std::nullopt;
  return from_millis(static_cast<std::int64_t>(stamp < first_millisecond_stamp ? stamp * 1000 : stamp));
}

Json write_moment(Time moment, const Json& model) {
  if (!model.is_number()) return format_time(moment);
  return model.to_double() < first_millisecond_stamp ? to_millis(moment) / 1000 : to_millis(moment);
}

Json token_claims(std::string_view token) {
  const std::vector<std::string_view> parts = split(token, '.');
  if (parts.size() != 3) return {};
  Json claims = parse_json(from_base64(parts[1]).value_or("")).value_or(Json());
  return claims.is_object() ? claims : Json();
}

}  // namespace cofferdam::secrets
