// From a bearer token to an identity: an API token, a JWT, or a session of the console.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "service/access/oidc.hpp"
#include "service/access/tokens.hpp"

namespace cofferdam::service {

/// Thread-safe. Sessions live in memory, so a restart logs everybody out.
class Authenticator {
 public:
  static constexpr Millis session_lifetime = std::chrono::hours(12);
  static constexpr Millis link_lifetime = std::chrono::minutes(15);
  /// A user's next session ends the one that would expire first.
  static constexpr std::size_t max_sessions_of_user = 16;

  Authenticator(Tokens tokens, std::unique_ptr<OidcIssuer> issuer)
      : tokens_(std::move(tokens)), issuer_(std::move(issuer)) {}

  /// A bad token is refused. Any other error means that it could not be judged.
  Result<Identity> identify(const std::string& bearer, Time at = now());

  /// A token for the console, so that the browser need not keep `bearer`. It ends no later than `bearer`
  /// does, by expiry or revocation.
  Result<std::string> open_session(const std::string& bearer, Time at = now());
  /// As that, for somebody whom the issuer has just vouched for.
  std::string open_session_for(Identity identity, Time at = now());
  /// Null if there is none.
  [[nodiscard]] OidcIssuer* issuer() const { return issuer_.get(); }
  /// Does nothing unless `bearer` is a session.
  void close_session(const std::string& bearer);
  /// A code for the login link. It is good for one `open_session`, as an operator and approver.
  std::string make_link(const std::string& user, Time at = now());

 private:
  struct Login {
    Identity identity;
    std::string token_digest;  ///< Of the API token behind it, if there is one.
    bool link = false;
  };

  Result<Login> look_up(const std::string& bearer, Time at);
  std::string remember(Login login, Time at);

  const Tokens tokens_;
  const std::unique_ptr<OidcIssuer> issuer_;
  std::mutex mutex_;
  std::map<std::string, Login> sessions_;  ///< By the digest of their token.
};

}  // namespace cofferdam::service
