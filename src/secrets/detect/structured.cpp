// Credentials that are known by their structure: private keys, JWTs and URLs with a password.
#include <algorithm>

#include "base/json/json.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "secrets/detect/rules.hpp"

namespace cofferdam::secrets::rules {
namespace {

/// The base64 of the smallest private key there is, an Ed25519 key in PKCS #8.
constexpr std::size_t min_key_text = 64;
constexpr std::size_t max_user_info = 2048;

/// The base64 in `armour`, which may be cut into lines, escaped, quoted or commented out. Its lines are long
/// but for the last, which tells them from headers, prose and the code around a key's markers.
std::string key_text_of(std::string_view armour) {
  constexpr std::size_t min_line = 40;
  std::string key;
  for (std::size_t at = 0; at < armour.size();) {
    if (armour[at] == '\\' && !armour.substr(at).starts_with("\\/")) {
      at += leading(armour.substr(at), [](char c) { return c == '\\'; }).size() + 1;
      continue;
    }
    std::string line;
    for (; at < armour.size(); ++at) {
      if (armour.substr(at).starts_with("\\/")) continue;
      if (!is_base64(armour[at])) break;
      line += armour[at];
    }
    if (line.empty()) ++at;
    if (line.size() >= min_line) {
      key += line;
    } else if (!key.empty() && std::ranges::any_of(line, is_alnum)) {
      return key + line;
    } else if (key.empty() && at > 256) {
      break;
    }
  }
  return key;
}

void add_key(std::size_t offset, std::string key, Hits& hits) {
  // Real keys hold runs of zero bits, so only the start, where a sample would be masked, is judged.
  if (key.size() < min_key_text || key.find_first_not_of(key[8], 8) >= min_key_text - 16) return;
  hits.push_back({offset, "private-key", std::move(key), std::nullopt});
}

void find_armoured_key(std::string_view text, std::size_t label_at, Hits& hits) {
  const std::size_t window = std::min<std::size_t>(label_at, 32);
  const std::size_t begin = text.substr(label_at - window, window).rfind("BEGIN ");
  if (begin == std::string_view::npos) return;
  const std::size_t dashes = text.substr(label_at, 24).find("----");
  if (dashes == std::string_view::npos) return;
  std::string_view armour = text.substr(label_at + dashes);
  armour.remove_prefix(leading(armour, [](char c) { return c == '-'; }).size());
  add_key(label_at - window + begin, key_text_of(armour.substr(0, find_text(armour, "----"))), hits);
}

/// PKCS #8, and the older forms for RSA and for curves: one sequence that starts with a version.
bool is_der_key(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.size() < 48 || bytes[0] != '\x30') return false;
  const auto byte = [&](std::size_t at) { return std::size_t{static_cast<unsigned char>(bytes[at])}; };
  const std::size_t header = byte(1) == 0x82 ? 4 : byte(1) == 0x81 ? 3 : 2;
  const std::size_t length = header == 4 ? byte(2) * 256 + byte(3) : byte(header - 1);
  const std::string_view body = bytes.substr(header);
  if (length != body.size()) return false;
  return (body.starts_with("\2\1\0\x30"sv) && body[5] == '\6') || body.starts_with("\2\1\0\2"sv) ||
         body.starts_with("\2\1\1\4"sv);
}

Json json_of_segment(std::string_view segment) {
  return parse_json(from_base64(segment).value_or("")).value_or(Json());
}

bool is_sample_jwt(const Json& claims, FileRole role) {
  if (claims["exp"].is_number()) return false;
  // The debugger at jwt.io starts with this subject, and most samples in documentation come from it.
  return claims["sub"].text() == "1234567890" || (role == FileRole::package && !claims["iss"].is_string());
}

/// The address that a program reports its crashes to, which is meant to ship with it.
bool is_sentry_dsn(std::string_view user, std::string_view host) {
  return user.size() == 32 && from_hex(user) && host.contains("sentry");
}

bool is_user_info(char c) {
  return c > ' ' && c < 127 && !std::string_view("/@\"'`<>\\").contains(c);
}

bool is_url_secret(std::string_view user, std::string_view password, FileRole role) {
  if (password.empty() || is_stand_in(password)) return false;
  // Anything that git would send is real. Elsewhere, documentation and tests are full of such URLs.
  if (role == FileRole::git_config || role == FileRole::store) return true;
  if (is_sample_password(password) || equal_ignoring_case(user, password)) return false;
  if (role == FileRole::settings) return true;
  if (password.find_first_of("(){}[]|") != std::string_view::npos) return false;
  return role == FileRole::package ? looks_generated(password) : password.size() >= 6;
}

}  // namespace

void find_private_keys(std::string_view text, FileRole role, Hits& hits) {
  const std::size_t first = hits.size();
  constexpr std::string_view label = "PRIVATE KEY";
  for (std::size_t at = find_text(text, label); at != text.npos; at = find_text(text, label, at + 1)) {
    find_armoured_key(text, at, hits);
  }
  if (text.starts_with("PuTTY-User-Key-File-")) {
    const std::size_t at = find_text(text, "Private-Lines:");
    if (at != text.npos)
      add_key(0, key_text_of(text.substr(at, find_text(text, "Private-MAC", at) - at)), hits);
  }
  if (is_der_key(text)) hits.push_back({0, "private-key", to_base64(text), std::nullopt, true});
  // The key file that Google issues is a login, wherever a project keeps it.
  if (hits.size() == first + 1 && role != FileRole::package && trim(text).starts_with('{') &&
      text.contains("\"service_account\"") && text.contains(".iam.gserviceaccount.com")) {
    hits.back().kind = "google-service-account";
  }
}

std::optional<Hit> read_jwt(std::string_view text, FileRole role) {
  const std::string_view header = leading(text, is_base64url);
  if (!text.substr(header.size()).starts_with(".eyJ")) return std::nullopt;
  const std::string_view payload = leading(text.substr(header.size() + 1), is_base64url);
  const std::size_t signed_size = header.size() + 1 + payload.size();
  if (!text.substr(signed_size).starts_with('.')) return std::nullopt;
  const std::string_view signature = leading(text.substr(signed_size + 1), is_base64url);
  if (signature.size() < 16 || !json_of_segment(header)["alg"].is_string()) return std::nullopt;

  const Json claims = json_of_segment(payload);
  if (!claims.is_object() || is_sample_jwt(claims, role)) return std::nullopt;
  Hit hit{0, "jwt", std::string(text.substr(0, signed_size + 1 + signature.size())), std::nullopt};
  constexpr double year_9999 = 253402300799;
  if (claims["exp"].is_number()) {
    const double seconds = std::clamp(claims["exp"].to_double(), 0.0, year_9999);
    hit.expires = from_millis(static_cast<std::int64_t>(seconds * 1000));
  }
  return hit;
}

void find_url_passwords(std::string_view text, FileRole role, Hits& hits) {
  for (std::size_t at = text.find('@'); at != text.npos; at = text.find('@', at + 1)) {
    std::size_t start = at;
    while (start > 0 && at - start < max_user_info && is_user_info(text[start - 1])) --start;
    if (start == at || !text.substr(0, start).ends_with("://")) continue;
    // A password may hold a bare "@"; the host follows the last.
    const std::string_view authority = leading(
        text.substr(start, max_user_info), [](char c) { return (is_user_info(c) || c == '@') && c != ','; });
    if (const std::size_t last = authority.rfind('@'); last != text.npos) at = std::max(at, start + last);
    if (at + 1 == text.size() || !(is_alnum(text[at + 1]) || text[at + 1] == '[')) continue;

    const std::string_view info = text.substr(start, at - start);
    const std::size_t colon = info.find(':');
    const std::string_view user = info.substr(0, colon);
    const std::string_view password = colon == info.npos ? "" : info.substr(colon + 1);
    // Git hosts also take a token in the user's place, with no password or a fixed one.
    if (password.empty() || password == "x-oauth-basic") {
      if (role == FileRole::git_config && user.size() >= 20 && looks_generated(user)) {
        hits.push_back({start, "url-password", std::string(user), std::nullopt});
      }
      continue;
    }
    std::string value = percent_decode(password).value_or(std::string(password));
    if (is_url_secret(user, value, role) &&
        !is_sentry_dsn(user, authority.substr(std::min(info.size(), authority.size())))) {
      hits.push_back({start + colon + 1, "url-password", std::move(value), std::nullopt});
    }
  }
}

}  // namespace cofferdam::secrets::rules
