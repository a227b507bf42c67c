// API tokens. Only a token's SHA-256 is stored, as the name of its record; a token is 256 random bits, so a
// slow hash would add nothing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "service/access/identity.hpp"

namespace cofferdam::service {

inline constexpr std::string_view api_token_prefix = "cfd_";

struct TokenRecord {
  std::string digest;
  Identity identity;
  Time created;

  /// The start of the digest. It is no secret.
  [[nodiscard]] std::string id() const { return digest.substr(0, 12); }
  /// `{id, user, roles, created, expires}`.
  [[nodiscard]] Json to_json() const;
};

/// Holds nothing in memory, so a change by another process counts at once. Thread-safe.
class Tokens {
 public:
  explicit Tokens(const std::string& state);

  /// The token, which cannot be had again.
  [[nodiscard]] Result<std::string> create(const Identity& identity, Time at = now()) const;
  /// Expired ones too. An unknown digest is refused.
  [[nodiscard]] Result<TokenRecord> find(const std::string& digest) const;
  /// Oldest first.
  [[nodiscard]] Result<std::vector<TokenRecord>> list() const;
  Result<TokenRecord> revoke(std::string_view id) const;

 private:
  [[nodiscard]] std::string path_of(const std::string& digest) const;

  std::string folder_;
};

}  // namespace cofferdam::service
