#include "broker/inspect/credential.hpp"

#include <openssl/hmac.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"

namespace cofferdam::broker {
namespace {

constexpr auto credential_headers = std::to_array<std::string_view>(
    {"authorization", "cookie", "x-api-key", "api-key", "apikey", "x-goog-api-key", "private-token",
     "job-token", "x-auth-token", "x-access-token", "x-amz-security-token", "x-vault-token",
     "x-jfrog-art-api"});
constexpr auto credential_parameters =
    std::to_array<std::string_view>({"access-token", "api-key", "apikey", "private-token", "job-token",
                                     "oauth-token", "client-secret", "x-amz-credential", "awsaccesskeyid"});
constexpr std::string_view payload_hash_header = "x-amz-content-sha256";

std::string hmac_sha256(std::string_view key, std::string_view text) {
  std::string digest(32, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(),
       reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return digest;
}

/// These take the stated hash for the body's. Every other service hashes the body itself.
bool signs_as_s3(std::string_view service) {
  return service == "s3" || service == "s3-outposts" || service == "s3-object-lambda" ||
         service == "s3express";
}

std::string canonical_aws_query(std::string_view query) {
  auto parameters = query_parameters(query);
  for (auto& [name, value] : parameters) {
    name = percent_encode(name);
    value = percent_encode(value);
  }
  std::ranges::sort(parameters);
  std::string text;
  for (const auto& [name, value] : parameters)
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, value);
  return text;
}

/// By name, with repeated headers joined and runs of spaces made one.
std::map<std::string, std::string> signed_aws_headers(const Request& request) {
  std::map<std::string, std::string> headers{{"host", request.destination.authority()}};
  for (const auto& [written, value] : request.headers.fields) {
    const std::string name = lower(written);
    if (!name.starts_with("x-amz-") && name != "content-type" && name != "content-md5") continue;
    std::string text(trim(value));
    text.erase(std::unique(text.begin(), text.end(), [](char a, char b) { return a == ' ' && b == ' '; }),
               text.end());
    const auto [place, is_new] = headers.try_emplace(name, text);
    if (!is_new) place->second += ',' + text;
  }
  return headers;
}

Judged<void> sign_for_aws(Request& request, const policy::Auth& auth, std::string_view secret,
                          std::string_view body, Time time) {
  const auto parts = split(secret, ':');
  if (parts.size() < 2 || parts.size() > 3) {
    return refused(403, "bad_secret",
                   "the route's secret must be KEY_ID:SECRET_KEY or KEY_ID:SECRET_KEY:SESSION_TOKEN");
  }
  const bool is_s3 = signs_as_s3(auth.service);
  const auto stated_hash = is_s3 ? request.headers.get(payload_hash_header) : std::nullopt;
  const std::string payload = stated_hash ? *stated_hash : sha256_hex(body);
  if (payload.starts_with("STREAMING-AWS4")) {
    return refused(403, "bad_body",
                   "each chunk of this upload is signed with the placeholder; turn payload signing off");
  }
  std::string moment = format_time(time).substr(0, 19) + 'Z';
  std::erase_if(moment, [](char c) { return c == '-' || c == ':'; });
  request.headers.set("X-Amz-Date", moment);
  if (is_s3 || request.headers.count(payload_hash_header) > 0)
    request.headers.set(payload_hash_header, payload);
  if (parts.size() == 3) request.headers.set("X-Amz-Security-Token", std::string(parts[2]));

  std::string lines;
  std::vector<std::string> names;
  for (const auto& [name, value] : signed_aws_headers(request)) {
    lines += fmt::format("{}:{}\n", name, value);
    names.push_back(name);
  }
  // S3 alone signs the path encoded once, and not twice.
  const std::string path =
      percent_encode(is_s3 ? percent_decode(request.target.path).value_or("") : request.target.path, "/");
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, path, canonical_aws_query(request.target.query),
                  lines, join(names, ";"), payload);
  const std::string scope =
      fmt::format("{}/{}/{}/aws4_request", moment.substr(0, 8), auth.region, auth.service);
  std::string key = fmt::format("AWS4{}", parts[1]);
  for (const std::string_view step : split(scope, '/')) key = hmac_sha256(key, step);
  const std::string signature =
      hmac_sha256(key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", moment, scope, sha256_hex(canonical)));
  request.headers.set("Authorization",
                      fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                                  parts[0], scope, join(names, ";"), to_hex(signature)));
  return {};
}

}  // namespace

bool is_credential_header(std::string_view name) {
  return std::ranges::any_of(credential_headers,
                             [&](std::string_view known) { return is_header(name, known); });
}

Judged<void> remove_client_credentials(Request& request, const policy::Route& route) {
  if (route.client_credentials) return {};
  const std::string own = replace_all(lower(route.auth.header), "_", "-");
  std::erase_if(request.headers.fields, [&](const auto& field) {
    return is_credential_header(field.first) || is_header(field.first, own);
  });
  if (route.secret.empty()) return {};
  for (const auto& parameter : query_parameters(replace_all(request.target.query, ";", "&"))) {
    const std::string& name = parameter.first;
    const bool is_google_key = own == "x-goog-api-key" && (name == "key" || name == "$key");
    if (is_google_key ||
        std::ranges::any_of(credential_parameters, [&](auto known) { return is_header(name, known); })) {
      return refused(
          403, "own_credential",
          fmt::format("the parameter {} carries a credential; leave it out, and the route adds its own",
                      name));
    }
  }
  return {};
}

bool signs_body(const Request& request, const policy::Route& route) {
  if (route.secret.empty() || route.auth.kind != policy::Auth::Kind::aws_sigv4) return false;
  return !signs_as_s3(route.auth.service) || request.headers.count(payload_hash_header) == 0;
}

Judged<void> add_credential(Request& request, const policy::Auth& auth, std::string_view secret,
                            std::string_view body, Time time) {
  if (secret.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos) {
    return refused(403, "bad_secret", "the route's secret holds a line break, which no header can carry");
  }
  if (auth.kind == policy::Auth::Kind::aws_sigv4) return sign_for_aws(request, auth, secret, body, time);
  request.headers.fields.emplace_back(auth.header,
                                      auth.kind == policy::Auth::Kind::basic
                                          ? "Basic " + to_base64(fmt::format("{}:{}", auth.user, secret))
                                          : std::string(auth.prefix).append(secret));
  return {};
}

}  // namespace cofferdam::broker
