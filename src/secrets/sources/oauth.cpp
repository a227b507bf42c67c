#include "secrets/sources/oauth.hpp"

#include <unistd.h>

#include <algorithm>

#include <thread>
#include "base/json/document.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::secrets {
namespace {

net::HttpCall refresh_call(const OAuth& oauth, const std::string& refresh_token) {
  Json grant = Json::object({{"grant_type", "refresh_token"}, {"refresh_token", refresh_token}});
  if (!oauth.client_id.empty()) grant.set("client_id", oauth.client_id);
  if (!oauth.scope.empty()) grant.set("scope", oauth.scope);
  std::vector<std::string> pairs;
  for (const auto& [key, value] : grant.members()) pairs.push_back(key + "=" + percent_encode(value.text()));
  net::HttpCall call{
      .method = "POST", .url = oauth.token_url, .body = oauth.json ? grant.dump() : join(pairs, "&")};
  call.headers.set("Content-Type", oauth.json ? "application/json" : "application/x-www-form-urlencoded");
  call.headers.set("Accept", "application/json");
  return call;
}

/// The standard's error code, and nothing else of the reply, which might repeat a token.
std::string oauth_error_code(const Json& answer) {
  const std::string& code = answer["error"].text();
  const bool plain =
      code.size() <= 32 && code.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
  return plain && !code.empty() ? " (" + code + ")" : "";
}

constexpr int max_refresh_attempts = 3;
constexpr std::int64_t longest_refresh_pause_seconds = 10;

bool is_passing_fault(const net::HttpReply& reply) {
  return reply.status == 408 || reply.status == 429 || reply.status >= 500;
}

/// After any other answer than 429 or 503, the token may have been spent, and a second use can revoke the
/// login.
Result<net::HttpReply> send_refresh(const net::HttpClient& client, const net::HttpCall& call) {
  for (int attempt = 1;; ++attempt) {
    net::HttpReply reply = TRY(client.send(call));
    const std::int64_t pause = parse_int(reply.headers.get("Retry-After").value_or("")).value_or(attempt);
    if ((reply.status != 429 && reply.status != 503) || attempt == max_refresh_attempts ||
        pause > longest_refresh_pause_seconds)
      return reply;
    std::this_thread::sleep_for(std::chrono::seconds(pause));
  }
}

Failure passing_fault(const OAuth& oauth, const net::HttpReply& reply, Time& not_before) {
  const auto pause = parse_int(reply.headers.get("Retry-After").value_or(""));
  not_before = now() + std::chrono::seconds(std::clamp<std::int64_t>(pause.value_or(0), 0, 3600));
  return fail("{} {} (status {}); nothing says that the login is bad, so try again {}", oauth.token_url,
              reply.status == 429 ? "has reached its rate limit" : "is out of service", reply.status,
              pause ? fmt::format("in {} s", *pause) : "later");
}

void store_tokens(Json& document, const Source& source, const Json& answer) {
  const OAuth& oauth = *source.oauth;
  const auto store = [&](const std::string& field, std::string_view key) {
    if (!field.empty() && !answer[key].text().empty()) set_field_at(document, field, answer[key]);
  };
  store(source.field, "access_token");
  store(oauth.refresh_field, "refresh_token");
  store(oauth.id_field, "id_token");
  const auto stamp = [&](const std::string& field, Time time) {
    if (!field.empty()) set_field_at(document, field, write_moment(time, field_at(document, field)));
  };
  constexpr std::int64_t usual_seconds = 3600;
  constexpr std::int64_t most_seconds = std::int64_t{10} * 365 * 24 * 3600;
  const Json& lifetime = answer["expires_in"];
  const std::int64_t seconds = lifetime.to_int().value_or(parse_int(lifetime.text()).value_or(usual_seconds));
  stamp(source.expires_field,
        now() + std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, most_seconds)));
  stamp(oauth.refreshed_field, now());
}

}  // namespace

Result<Credential> renew_oauth(const Source& source, const Credential& current, const net::HttpClient& client,
                               const std::string& rescue_path, Time& not_before) {
  const OAuth& oauth = *source.oauth;
  if (now() < not_before)
    return fail("{} has asked for a pause until {}", oauth.token_url, format_time(not_before));
  Json document = parse_json(current.document.reveal()).value_or(Json());
  const std::string refresh_token = field_at(document, oauth.refresh_field).text();
  if (refresh_token.empty())
    return bad_input("it has no refresh token at `{}`; log in again", oauth.refresh_field);
  const std::string path = TRY(real_path(source.where));
  if (access(parent_path(path).c_str(), W_OK) != 0)
    return fail_errno("a renewed token could not be written back");

  const net::HttpReply reply = TRY(send_refresh(client, refresh_call(oauth, refresh_token)));
  if (is_passing_fault(reply)) return passing_fault(oauth, reply, not_before);
  const Json answer = parse_json(reply.body).value_or(Json());
  if (!reply.ok() || answer["access_token"].text().empty()) {
    return fail("{} answered {}{} with no new token; log in again outside the sandbox", oauth.token_url,
                reply.status, oauth_error_code(answer));
  }

  // The program that owns the file may have changed other fields while we waited.
  Json latest = parse_json(read_text(path, max_source_size).value_or("")).value_or(Json());
  if (latest.is_object()) document = std::move(latest);
  store_tokens(document, source, answer);
  const std::string text = document.pretty() + "\n";
  if (const Status written = write_file(path, text); !written) {
    TRY(write_file(rescue_path, text));
    return fail("{}; the renewed login is in {}: move it into place", written.error().message, rescue_path);
  }
  return read_credential(source, text);
}

}  // namespace cofferdam::secrets
