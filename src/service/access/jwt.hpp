// Signed JSON Web Tokens and the keys that verify them. cjose checks the signatures. No I/O.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/json/record.hpp"

namespace cofferdam::service {

inline constexpr std::size_t max_jwt_size = 16384;
/// How far the issuer's clock may be ahead of ours. An expiry gets no such grace.
inline constexpr Millis jwt_clock_skew = std::chrono::seconds(60);

struct Jwt;

struct SigningKey {
  std::string id;
  std::string family;     ///< "RSA", or the curve's name.
  std::string algorithm;  ///< Empty if the issuer does not tie the key to one.
  std::size_t signature_size = 0;
  std::function<bool(const Jwt&)> verifies;
};

/// The keys of a JWK Set that can verify a signature. RSA keys below 2048 bits are left out.
Result<std::vector<SigningKey>> read_signing_keys(const Json& key_set);

/// Nothing in it can be believed until `is_signed_by` says so.
struct Jwt {
  struct Header {
    std::string algorithm;
    std::optional<std::string> key_id;
    std::optional<Json> critical;

    void fields(Shape& shape) {
      shape.sparse("alg", algorithm);
      shape.field("kid", key_id);
      shape.field("crit", critical);
    }
  };
  struct Claims {
    std::string issuer;
    std::string subject;
    Json audience;  ///< A string or a list.
    std::optional<double> expiry;
    std::optional<double> start;

    void fields(Shape& shape) {
      shape.sparse("iss", issuer);
      shape.sparse("sub", subject);
      shape.sparse("aud", audience);
      shape.field("exp", expiry);
      shape.field("nbf", start);
    }
  };

  Header header;
  Claims claims;
  Json payload;  ///< All the claims.
  std::string text;
  std::string signature;

  /// Takes RS, PS and ES with 256, 384 or 512, and EdDSA: neither "none" nor a shared secret.
  static Result<Jwt> parse(std::string_view token);
  [[nodiscard]] bool is_signed_by(const std::vector<SigningKey>& keys) const;
  /// Checks `iss`, `aud`, `sub`, `exp` and `nbf`, and returns the expiry.
  [[nodiscard]] Result<Time> check_claims(std::string_view issuer, std::string_view audience, Time at) const;
};

}  // namespace cofferdam::service
