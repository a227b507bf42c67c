// Signed JSON Web Tokens and the keys that verify them. No I/O.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/certificates.hpp"
#include "base/clock.hpp"
#include "base/json.hpp"

namespace cofferdam::server {

inline constexpr std::size_t max_jwt_size = 16384;
/// How far the issuer's clock may be ahead of ours. An expiry gets no such grace.
inline constexpr Millis jwt_clock_skew = std::chrono::seconds(60);

struct SigningKey {
  std::string id;
  std::string family;     ///< "RSA", or the curve's name.
  std::string algorithm;  ///< Empty if the issuer does not tie the key to one.
  std::shared_ptr<evp_pkey_st> key;
};

/// The keys of a JWK Set that can verify a signature. RSA keys below 2048 bits are left out.
std::vector<SigningKey> read_signing_keys(const Json& key_set);

/// Nothing in it can be believed until `is_signed_by` says so.
struct Jwt {
  Json header;
  Json claims;
  std::string signed_text;
  std::string signature;

  /// Takes RS, PS and ES with 256, 384 or 512, and EdDSA: neither "none" nor a shared secret.
  static Result<Jwt> parse(std::string_view token);
  [[nodiscard]] bool is_signed_by(const std::vector<SigningKey>& keys) const;
  /// Checks `iss`, `aud`, `sub`, `exp` and `nbf`, and returns the expiry.
  [[nodiscard]] Result<Time> check_claims(std::string_view issuer, std::string_view audience, Time at) const;
};

}  // namespace cofferdam::server
