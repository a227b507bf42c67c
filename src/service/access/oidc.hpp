// Believes the tokens of one OpenID Connect issuer.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "net/http/client.hpp"
#include "service/access/identity.hpp"
#include "service/access/jwt.hpp"
#include "service/access/throttle.hpp"

namespace cofferdam::service {

struct OidcOptions {
  std::string issuer;
  std::string audience;
  std::string roles_claim = "cofferdam_roles";  ///< A token without it has the role `user`.
  std::vector<std::string> ca_files;
  std::string client;         ///< What the issuer knows the console as; empty if it offers no login.
  std::string client_secret;  ///< Empty for a public client.
};

/// The start of a login by authorization code and PKCE. The browser keeps all of it, and the service nothing.
struct LoginStart {
  std::string url;
  std::string state;
  std::string verifier;

  void fields(Shape& shape) {
    shape.field("url", url);
    shape.field("state", state);
    shape.field("verifier", verifier);
  }
};

struct IssuerDiscovery {
  std::string issuer;
  std::string key_set;
  std::string authorization;  ///< With `token`, only needed for logins.
  std::string token;

  void fields(Shape& shape) {
    shape.field("issuer", issuer);
    shape.field("jwks_uri", key_set);
    shape.sparse("authorization_endpoint", authorization);
    shape.sparse("token_endpoint", token);
  }
};

/// Thread-safe. Keys are fetched when the first token comes.
class OidcIssuer {
 public:
  /// Keys are fetched again when they are this old, so one that the issuer withdrew stops working.
  static constexpr Millis refresh_after = std::chrono::minutes(10);
  /// While the issuer cannot be reached, its keys are believed for this long.
  static constexpr Millis believe_for = std::chrono::hours(1);
  /// Callers can cause no more than one fetch in this time.
  static constexpr Millis fetch_interval = std::chrono::seconds(5);

  static Status check(const OidcOptions& options);
  OidcIssuer(OidcOptions options, const Variables& variables);

  /// A bad token is refused; with no keys to judge it by, there is no answer.
  Result<Identity> identify(std::string_view token, Time at);

  /// The issuer sends the browser back to `console` with a code. `peer` is the caller's address: anybody may
  /// ask, and each call reaches the issuer, so too many are refused with the code EDQUOT.
  Result<LoginStart> begin_login(const std::string& console, const std::string& peer);
  Result<Identity> finish_login(const std::string& console, const std::string& peer, const std::string& code,
                                const std::string& verifier, Time at);

 private:
  Result<Identity> identity_in(const Jwt& jwt, const std::string& audience, Time at);
  Result<IssuerDiscovery> discover_login(const std::string& peer);
  [[nodiscard]] Result<IssuerDiscovery> discover() const;
  Result<std::vector<SigningKey>> current_keys(const std::string& wanted, Time at);
  [[nodiscard]] Result<std::vector<SigningKey>> fetch_keys() const;
  [[nodiscard]] Result<Json> fetch_json(const std::string& url) const;

  const OidcOptions options_;
  const net::HttpClient client_;
  RateLimit logins_;
  std::mutex fetching_;  ///< Taken first.
  std::mutex mutex_;
  std::vector<SigningKey> keys_;
  Time fetched_;
  Time attempted_;
  std::string fault_;
};

}  // namespace cofferdam::service
