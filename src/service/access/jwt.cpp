#include "service/access/jwt.hpp"

#include <cjose/cjose.h>
#include <openssl/err.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>

#include "base/library/library.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"

namespace cofferdam::service {
namespace {

/// With the family of keys that each is for.
constexpr auto jwt_algorithms = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"RS256", "RSA"},
    {"RS384", "RSA"},
    {"RS512", "RSA"},
    {"PS256", "RSA"},
    {"PS384", "RSA"},
    {"PS512", "RSA"},
    {"ES256", "P-256"},
    {"ES384", "P-384"},
    {"ES512", "P-521"},
    {"EdDSA", "Ed25519"},
});

/// Empty for an algorithm that is not taken.
std::string_view family_of(std::string_view algorithm) {
  const auto* found = std::ranges::find(jwt_algorithms, algorithm, [](const auto& row) { return row.first; });
  return found != jwt_algorithms.end() ? found->second : "";
}

/// RFC 7517, as far as public keys go.
struct Jwk {
  std::string type, id, use, algorithm, curve, modulus, exponent, x, y;

  void fields(Shape& shape) {
    shape.field("kty", type);
    shape.sparse("kid", id);
    shape.sparse("use", use);
    shape.sparse("alg", algorithm);
    shape.sparse("crv", curve);
    shape.sparse("n", modulus);
    shape.sparse("e", exponent);
    shape.sparse("x", x);
    shape.sparse("y", y);
  }
};

constexpr Coding foreign_keys{.ignore_unknown = true};
constexpr std::size_t least_modulus_size = 256;

const unsigned char* octets(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

/// With no zeros in front.
std::string big_number(std::string_view encoded) {
  std::string bytes = from_base64(encoded).value_or("");
  return bytes.erase(0, bytes.find_first_not_of('\0'));
}

/// cjose knows no Edwards curve, so OpenSSL is called for that one.
std::optional<SigningKey> edwards_key(const Jwk& jwk) {
  const std::string x = from_base64(jwk.x).value_or("");
  const std::shared_ptr<EVP_PKEY> key(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, octets(x), x.size()), EVP_PKEY_free);
  if (!key) return std::nullopt;
  const auto verifies = [key](const Jwt& token) {
    const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    return EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
           EVP_DigestVerify(context.get(), octets(token.signature), token.signature.size(),
                            octets(token.text), token.text.rfind('.')) == 1;
  };
  return SigningKey{jwk.id, jwk.curve, jwk.algorithm, 2 * x.size(), verifies};
}

std::optional<SigningKey> import_key(const Jwk& jwk) {
  if (jwk.type == "OKP" && jwk.curve == "Ed25519") return edwards_key(jwk);
  const std::string modulus = big_number(jwk.modulus);
  const std::string exponent = big_number(jwk.exponent);
  const std::string x = from_base64(jwk.x).value_or("");
  const bool strong_rsa = jwk.type == "RSA" && !exponent.empty() && exponent != "\x01" &&
                          (modulus.size() > least_modulus_size ||
                           (modulus.size() == least_modulus_size && (modulus[0] & 0x80) != 0));
  if (!strong_rsa && jwk.type != "EC") return std::nullopt;
  const Jwk plain{.type = jwk.type,
                  .curve = jwk.curve,
                  .modulus = to_base64url(modulus),
                  .exponent = to_base64url(exponent),
                  .x = to_base64url(x),
                  .y = to_base64url(from_base64(jwk.y).value_or(""))};
  if (!strong_rsa && (plain.x.empty() || plain.y.empty())) return std::nullopt;
  const std::string text = encode(plain).dump();
  cjose_jwk_t* const imported = cjose_jwk_import(text.data(), text.size(), nullptr);
  if (imported == nullptr) return std::nullopt;
  const auto verifies = [key = std::shared_ptr<cjose_jwk_t>(imported, cjose_jwk_release)](const Jwt& token) {
    const std::unique_ptr<cjose_jws_t, decltype(&cjose_jws_release)> signed_text(
        cjose_jws_import(token.text.data(), token.text.size(), nullptr), cjose_jws_release);
    return signed_text && cjose_jws_verify(signed_text.get(), key.get(), nullptr);
  };
  return SigningKey{jwk.id, strong_rsa ? jwk.type : jwk.curve, jwk.algorithm,
                    strong_rsa ? modulus.size() : 2 * x.size(), verifies};
}

/// Only the one spelling, so that a token cannot be rewritten and still verify.
std::optional<std::string> decode_jwt_part(std::string_view part) {
  auto bytes = from_base64(part);
  return bytes && to_base64url(*bytes) == part ? bytes : std::nullopt;
}

Time claimed_time(double seconds) {
  constexpr double year_9999 = 253402300799;
  return from_millis(static_cast<std::int64_t>(std::clamp(seconds, 0.0, year_9999) * 1000));
}

}  // namespace

Result<std::vector<SigningKey>> read_signing_keys(const Json& key_set) {
  TRY(load_libraries({Library::cjose, Library::crypto}));
  std::vector<SigningKey> keys;
  for (Json written : key_set["keys"].items()) {
    std::erase_if(written.members(), [](const Json::Member& member) { return member.second.is_null(); });
    const auto jwk = decode<Jwk>(written, foreign_keys);
    if (!jwk || (!jwk->use.empty() && jwk->use != "sig")) continue;
    if (auto key = import_key(*jwk)) keys.push_back(*std::move(key));
  }
  ERR_clear_error();
  return keys;
}

Result<Jwt> Jwt::parse(std::string_view token) {
  if (token.size() > max_jwt_size) return refuse("the token is longer than {}", format_size(max_jwt_size));
  const std::vector<std::string_view> parts = split(token, '.');
  if (parts.size() != 3) return refuse("the token is not valid");
  const auto json_in = [](std::string_view part) {
    return parse_json(decode_jwt_part(part).value_or("")).value_or(Json());
  };
  Json payload = json_in(parts[1]);
  auto header = decode<Header>(json_in(parts[0]), foreign_keys);
  auto claims = decode<Claims>(payload, foreign_keys);
  auto signature = decode_jwt_part(parts[2]);
  if (!header || !claims || !signature) return refuse("the token is not valid");
  if (family_of(header->algorithm).empty()) return refuse("the token is not signed with a public key");
  if (header->critical) return refuse("the token needs extensions that are not understood");
  return Jwt{*std::move(header), *std::move(claims), std::move(payload), std::string(token),
             *std::move(signature)};
}

bool Jwt::is_signed_by(const std::vector<SigningKey>& keys) const {
  // The size is checked here because cjose sizes its buffers by the signature, and not by the key.
  const bool holds = std::ranges::any_of(keys, [&](const SigningKey& key) {
    return key.family == family_of(header.algorithm) &&
           (key.algorithm.empty() || key.algorithm == header.algorithm) &&
           header.key_id.value_or(key.id) == key.id && signature.size() == key.signature_size &&
           key.verifies(*this);
  });
  ERR_clear_error();
  return holds;
}

Result<Time> Jwt::check_claims(std::string_view issuer, std::string_view audience, Time at) const {
  const std::vector<std::string> audiences =
      claims.audience.is_string() ? std::vector{claims.audience.text()} : claims.audience.texts();
  if (claims.issuer != issuer) return refuse("the token is from another issuer");
  if (std::count(audiences.begin(), audiences.end(), audience) == 0) {
    return refuse("the token is meant for another audience");
  }
  if (claims.subject.empty()) return refuse("the token names no subject");
  if (!claims.expiry) return refuse("the token states no expiry");
  if (at >= claimed_time(*claims.expiry)) return refuse("the token has expired");
  if (claims.start && at + jwt_clock_skew < claimed_time(*claims.start))
    return refuse("the token is not valid yet");
  return claimed_time(*claims.expiry);
}

}  // namespace cofferdam::service
