#include "service/access/oidc.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"

namespace cofferdam::service {
namespace {

constexpr unsigned logins_each_second = 2;
constexpr unsigned logins_in_burst = 30;

/// Ties an ID token to the browser that holds `verifier`.
std::string nonce_of(const std::string& verifier) {
  return sha256_hex("nonce\n" + verifier);
}

std::string form_of(std::initializer_list<std::pair<std::string_view, std::string>> fields) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : fields) pairs.push_back(fmt::format("{}={}", name, percent_encode(value)));
  return join(pairs, "&");
}

Status check_issuer_url(const std::string& text) {
  const net::Url url = TRY(net::Url::parse(text));
  if (url.secure() || net::is_loopback_host(url.server.host)) return {};
  return bad_input("{} must use https: whoever can change its answers can log in as anybody", url.text());
}

}  // namespace

Status OidcIssuer::check(const OidcOptions& options) {
  if (options.audience.empty()) {
    return bad_input("--oidc-issuer needs --oidc-audience, or tokens meant for any other service would pass");
  }
  return check_issuer_url(options.issuer);
}

OidcIssuer::OidcIssuer(OidcOptions options, const Variables& variables)
    : options_(std::move(options)),
      client_({.trust = {.files = options_.ca_files},
               .variables = variables,
               .timeout = std::chrono::seconds(10),
               .max_body = std::size_t{1} << 20}),
      logins_(logins_each_second, logins_in_burst) {}

Result<Identity> OidcIssuer::identify(std::string_view token, Time at) {
  return identity_in(TRY(Jwt::parse(token)), options_.audience, at);
}

Result<IssuerDiscovery> OidcIssuer::discover_login(const std::string& peer) {
  if (!logins_.admit(peer))
    return Failure(Error{"too many logins have been tried; wait a moment", Fault::refused, EDQUOT});
  IssuerDiscovery discovery = TRY(discover());
  if (discovery.authorization.empty() || discovery.token.empty())
    return fail("the issuer names no endpoints for a login");
  TRY(check_issuer_url(discovery.authorization));
  TRY(check_issuer_url(discovery.token));
  return discovery;
}

Result<LoginStart> OidcIssuer::begin_login(const std::string& console, const std::string& peer) {
  LoginStart start{TRY(discover_login(peer)).authorization, random_hex(32), random_hex(64)};
  start.url += start.url.contains('?') ? "&" : "?";
  start.url += form_of({{"response_type", "code"},
                        {"scope", "openid profile"},
                        {"client_id", options_.client},
                        {"redirect_uri", console},
                        {"state", start.state},
                        {"nonce", nonce_of(start.verifier)},
                        {"code_challenge", to_base64url(sha256(start.verifier))},
                        {"code_challenge_method", "S256"}});
  return start;
}

Result<Identity> OidcIssuer::finish_login(const std::string& console, const std::string& peer,
                                          const std::string& code, const std::string& verifier, Time at) {
  net::HttpCall call{.method = "POST",
                     .url = TRY(discover_login(peer)).token,
                     .body = form_of({{"grant_type", "authorization_code"},
                                      {"code", code},
                                      {"redirect_uri", console},
                                      {"code_verifier", verifier}})};
  call.headers.set("Content-Type", "application/x-www-form-urlencoded");
  if (options_.client_secret.empty()) {
    call.body += "&" + form_of({{"client_id", options_.client}});
  } else {
    call.headers.set("Authorization", "Basic " + to_base64(percent_encode(options_.client) + ":" +
                                                           percent_encode(options_.client_secret)));
  }
  const net::HttpReply reply = TRY(client_.send(call));
  const Json answer = parse_json(reply.body).value_or(Json());
  if (!reply.ok())
    return refuse("the issuer refused the code with status {} {}", reply.status,
                  printable(answer["error"].text(), 60));

  const Jwt jwt = TRY(Jwt::parse(answer["id_token"].text()));
  if (jwt.payload["nonce"].text() != nonce_of(verifier))
    return refuse("the issuer's token is of another login");
  return identity_in(jwt, options_.client, at);
}

Result<Identity> OidcIssuer::identity_in(const Jwt& jwt, const std::string& audience, Time at) {
  if (!jwt.is_signed_by(TRY(current_keys(jwt.header.key_id.value_or(""), at)))) {
    return refuse("the token is not signed by the issuer");
  }
  Identity identity{.subject = jwt.claims.subject,
                    .expires = TRY(jwt.check_claims(options_.issuer, audience, at))};
  identity.user =
      std::string(oidc_user_prefix) + sha256_hex(options_.issuer + '\n' + identity.subject).substr(0, 32);
  const Json* roles = jwt.payload.find(options_.roles_claim);
  if (roles == nullptr) {
    identity.roles = {Role::user};
    return identity;
  }
  for (const std::string& name : roles->is_string() ? std::vector{roles->text()} : roles->texts()) {
    if (const auto role = parse_role(name)) identity.roles.insert(*role);
  }
  return identity;
}

Result<std::vector<SigningKey>> OidcIssuer::current_keys(const std::string& wanted, Time at) {
  const auto is_wanted = [&](const SigningKey& key) { return wanted.empty() || key.id == wanted; };
  const auto usable = [&](Millis age) {
    return at < fetched_ + age && std::any_of(keys_.begin(), keys_.end(), is_wanted);
  };
  std::unique_lock lock(mutex_);
  if (usable(refresh_after)) return keys_;
  // Only a caller who cannot do without new keys waits for a fetch that is under way.
  const bool can_do_without = usable(believe_for);
  lock.unlock();
  std::unique_lock fetching(fetching_, std::try_to_lock);
  if (!fetching && !can_do_without) fetching.lock();
  lock.lock();
  if (fetching && at >= attempted_ + fetch_interval) {
    lock.unlock();
    const auto start = std::chrono::steady_clock::now();
    auto fetched = fetch_keys();
    lock.lock();
    attempted_ = at + std::chrono::ceil<Millis>(std::chrono::steady_clock::now() - start);
    if (fetched) {
      keys_ = std::move(*fetched);
      fetched_ = at;
    } else {
      fault_ = fetched.error().message;
    }
  }
  if (at >= fetched_ + believe_for) return fail("the issuer's keys cannot be had: {}", fault_);
  return keys_;
}

Result<IssuerDiscovery> OidcIssuer::discover() const {
  const std::string root = options_.issuer.substr(0, options_.issuer.find_last_not_of('/') + 1);
  const Json document = TRY(fetch_json(root + "/.well-known/openid-configuration"));
  auto discovery = TRY(decode<IssuerDiscovery>(document, {.ignore_unknown = true}));
  if (discovery.issuer != options_.issuer) {
    return fail("it calls itself `{}`; give exactly that as --oidc-issuer", printable(discovery.issuer, 200));
  }
  return discovery;
}

Result<std::vector<SigningKey>> OidcIssuer::fetch_keys() const {
  return read_signing_keys(TRY(fetch_json(TRY(discover()).key_set)));
}

Result<Json> OidcIssuer::fetch_json(const std::string& url) const {
  TRY(check_issuer_url(url));
  const net::HttpReply reply = TRY(client_.send({.url = url}));
  if (!reply.ok()) return fail("{} answered {}", url, reply.status);
  return parse_json(reply.body);
}

}  // namespace cofferdam::service
