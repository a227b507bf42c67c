// Believes the tokens of one OpenID Connect issuer.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "net/http/client.hpp"
#include "service/access/identity.hpp"
#include "service/access/jwt.hpp"

namespace cofferdam::service {

struct OidcOptions {
  std::string issuer;
  std::string audience;
  std::string roles_claim = "cofferdam_roles";  ///< A token without it has the role `user`.
  std::vector<std::string> ca_files;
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

 private:
  Result<std::vector<SigningKey>> current_keys(const std::string& wanted, Time at);
  [[nodiscard]] Result<std::vector<SigningKey>> fetch_keys() const;
  [[nodiscard]] Result<Json> fetch_json(const std::string& url) const;

  const OidcOptions options_;
  const net::HttpClient client_;
  std::mutex fetching_;  ///< Taken first.
  std::mutex mutex_;
  std::vector<SigningKey> keys_;
  Time fetched_;
  Time attempted_;
  std::string fault_;
};

}  // namespace cofferdam::service
