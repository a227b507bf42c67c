#include "server/jwt.hpp"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <array>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace cofferdam::server {
namespace {

template <class T>
using Freed = std::unique_ptr<T, void (*)(T*)>;

struct JwtAlgorithm {
  std::string_view name;
  std::string_view family;
  const char* digest;
  std::size_t coordinate = 0;  ///< For ECDSA, the bytes in each half of a signature.
};

constexpr std::array<JwtAlgorithm, 10> jwt_algorithms = {{{"RS256", "RSA", "SHA256"},
                                                          {"RS384", "RSA", "SHA384"},
                                                          {"RS512", "RSA", "SHA512"},
                                                          {"PS256", "RSA", "SHA256"},
                                                          {"PS384", "RSA", "SHA384"},
                                                          {"PS512", "RSA", "SHA512"},
                                                          {"ES256", "P-256", "SHA256", 32},
                                                          {"ES384", "P-384", "SHA384", 48},
                                                          {"ES512", "P-521", "SHA512", 66},
                                                          {"EdDSA", "Ed25519", nullptr}}};

const JwtAlgorithm* algorithm_named(const Json& name) {
  for (const JwtAlgorithm& algorithm : jwt_algorithms) {
    if (algorithm.name == name.text()) return &algorithm;
  }
  return nullptr;
}

const unsigned char* octets(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

BIGNUM* new_big_number(std::string_view bytes) {
  return BN_bin2bn(octets(bytes), static_cast<int>(bytes.size()), nullptr);
}

EVP_PKEY* new_public_key(const Json& jwk) {
  const auto member = [&](std::string_view name) { return from_base64(jwk[name].text()).value_or(""); };
  const std::string& type = jwk["kty"].text();
  if (type == "OKP" && jwk["crv"].text() == "Ed25519") {
    const std::string x = member("x");
    return EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, octets(x), x.size());
  }
  // The builder only points at these.
  const Freed<BIGNUM> modulus(new_big_number(member("n")), BN_free);
  const Freed<BIGNUM> exponent(new_big_number(member("e")), BN_free);
  const std::string point = "\x04" + member("x") + member("y");
  const Freed<OSSL_PARAM_BLD> builder(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  if (type == "RSA" && BN_num_bits(modulus.get()) >= 2048 && BN_num_bits(exponent.get()) > 1) {
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
  } else if (type == "EC" && jwk["crv"].text().starts_with("P-")) {
    OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, jwk["crv"].text().c_str(), 0);
    OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size());
  } else {
    return nullptr;
  }
  const Freed<OSSL_PARAM> parameters(OSSL_PARAM_BLD_to_param(builder.get()), OSSL_PARAM_free);
  const Freed<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new_from_name(nullptr, type.c_str(), nullptr),
                                    EVP_PKEY_CTX_free);
  EVP_PKEY* key = nullptr;
  if (parameters && context && EVP_PKEY_fromdata_init(context.get()) == 1) {
    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  }
  return key;
}

/// A JWT has the two numbers side by side, and OpenSSL wants DER.
std::string ecdsa_signature_as_der(std::string_view signature, std::size_t half) {
  if (signature.size() != 2 * half) return {};
  const Freed<ECDSA_SIG> pair(ECDSA_SIG_new(), ECDSA_SIG_free);
  ECDSA_SIG_set0(pair.get(), new_big_number(signature.substr(0, half)),
                 new_big_number(signature.substr(half)));
  std::string der(static_cast<std::size_t>(std::max(0, i2d_ECDSA_SIG(pair.get(), nullptr))), '\0');
  auto* cursor = reinterpret_cast<unsigned char*>(der.data());
  i2d_ECDSA_SIG(pair.get(), &cursor);
  return der;
}

bool signature_holds(const Jwt& token, const JwtAlgorithm& algorithm, EVP_PKEY* key) {
  const std::string signature = algorithm.coordinate != 0
                                    ? ecdsa_signature_as_der(token.signature, algorithm.coordinate)
                                    : token.signature;
  const Freed<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_PKEY_CTX* settings = nullptr;
  bool holds = EVP_DigestVerifyInit_ex(context.get(), &settings, algorithm.digest, nullptr, nullptr, key,
                                       nullptr) == 1;
  if (algorithm.name.starts_with("PS")) {
    holds = holds && EVP_PKEY_CTX_set_rsa_padding(settings, RSA_PKCS1_PSS_PADDING) == 1 &&
            EVP_PKEY_CTX_set_rsa_pss_saltlen(settings, RSA_PSS_SALTLEN_DIGEST) == 1;
  }
  holds = holds && EVP_DigestVerify(context.get(), octets(signature), signature.size(),
                                    octets(token.signed_text), token.signed_text.size()) == 1;
  ERR_clear_error();
  return holds;
}

/// Only the one spelling, so that a token cannot be rewritten and still verify.
std::optional<std::string> decode_jwt_part(std::string_view part) {
  auto bytes = from_base64(part);
  return bytes && to_base64url(*bytes) == part ? bytes : std::nullopt;
}

Time claimed_time(const Json& seconds) {
  constexpr double year_9999 = 253402300799;
  return from_millis(static_cast<std::int64_t>(std::clamp(seconds.to_double(), 0.0, year_9999) * 1000));
}

}  // namespace

std::vector<SigningKey> read_signing_keys(const Json& key_set) {
  std::vector<SigningKey> keys;
  for (const Json& jwk : key_set["keys"].items()) {
    if (jwk.find("use") != nullptr && jwk["use"].text() != "sig") continue;
    if (EVP_PKEY* key = new_public_key(jwk)) {
      const std::string& family = jwk["kty"].text() == "RSA" ? jwk["kty"].text() : jwk["crv"].text();
      keys.push_back({jwk["kid"].text(), family, jwk["alg"].text(), {key, EVP_PKEY_free}});
    }
  }
  ERR_clear_error();
  return keys;
}

Result<Jwt> Jwt::parse(std::string_view token) {
  if (token.size() > max_jwt_size) return refuse("the token is longer than {}", format_size(max_jwt_size));
  const std::vector<std::string_view> parts = split(token, '.');
  if (parts.size() != 3) return refuse("the token is not valid");
  auto header = parse_json(decode_jwt_part(parts[0]).value_or(""));
  auto claims = parse_json(decode_jwt_part(parts[1]).value_or(""));
  auto signature = decode_jwt_part(parts[2]);
  if (!header || !claims || !claims->is_object() || !signature) return refuse("the token is not valid");
  if (algorithm_named((*header)["alg"]) == nullptr)
    return refuse("the token is not signed with a public key");
  if (header->find("crit") != nullptr) return refuse("the token needs extensions that are not understood");
  return Jwt{std::move(*header), std::move(*claims), std::string(token.substr(0, token.rfind('.'))),
             std::move(*signature)};
}

bool Jwt::is_signed_by(const std::vector<SigningKey>& keys) const {
  const JwtAlgorithm* algorithm = algorithm_named(header["alg"]);
  return algorithm != nullptr && std::any_of(keys.begin(), keys.end(), [&](const SigningKey& key) {
           return key.family == algorithm->family &&
                  (key.algorithm.empty() || key.algorithm == algorithm->name) &&
                  (header.find("kid") == nullptr || header["kid"].text() == key.id) &&
                  signature_holds(*this, *algorithm, key.key.get());
         });
}

Result<Time> Jwt::check_claims(std::string_view issuer, std::string_view audience, Time at) const {
  const std::vector<std::string> audiences =
      claims["aud"].is_string() ? std::vector{claims["aud"].text()} : claims["aud"].texts();
  if (claims["iss"].text() != issuer) return refuse("the token is from another issuer");
  if (std::count(audiences.begin(), audiences.end(), audience) == 0) {
    return refuse("the token is meant for another audience");
  }
  if (claims["sub"].text().empty()) return refuse("the token names no subject");
  if (!claims["exp"].is_number()) return refuse("the token states no expiry");
  if (at >= claimed_time(claims["exp"])) return refuse("the token has expired");
  const Json* start = claims.find("nbf");
  if (start != nullptr && (!start->is_number() || at + jwt_clock_skew < claimed_time(*start))) {
    return refuse("the token is not valid yet");
  }
  return claimed_time(claims["exp"]);
}

}  // namespace cofferdam::server
