// Certificates and keys in memory: a throw-away authority, and the identities of TLS servers. Everything here
// starts OpenSSL, which takes some milliseconds.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"

// OpenSSL's X509 and EVP_PKEY.
struct x509_st;
struct evp_pkey_st;

namespace cofferdam::net {

/// A certificate and its private key. Copies share them.
struct TlsIdentity {
  std::shared_ptr<x509_st> certificate;
  std::shared_ptr<evp_pkey_st> key;
  std::vector<std::shared_ptr<x509_st>> intermediates;

  /// `chain_pem` starts with the server's own certificate.
  static Result<TlsIdentity> from_pem(std::string_view chain_pem, std::string_view key_pem);
  [[nodiscard]] std::string certificate_pem() const;
};

/// A P-256 authority whose key never leaves memory. What it makes passes `openssl verify -x509_strict`.
/// Thread-safe, and copies share their keys.
class CertificateAuthority {
 public:
  static Result<CertificateAuthority> make(const std::string& common_name,
                                           Millis lifetime = std::chrono::days(365));

  [[nodiscard]] std::string certificate_pem() const { return own_.certificate_pem(); }
  [[nodiscard]] x509_st* certificate() const { return own_.certificate.get(); }
  /// The certificate's file name in a hashed CA directory: "1a2b3c4d.0".
  [[nodiscard]] std::string hashed_name() const;
  /// A server's identity for some DNS names, wildcards or numeric addresses. All share one key.
  [[nodiscard]] Result<TlsIdentity> issue(const std::vector<std::string>& hosts) const;

 private:
  CertificateAuthority() = default;
  TlsIdentity own_;
  std::shared_ptr<evp_pkey_st> leaf_key_;
  Millis lifetime_{};
};

/// Every certificate in `pem`. A text with none is bad input.
Result<std::vector<std::shared_ptr<x509_st>>> parse_certificates(std::string_view pem);
/// The reason for OpenSSL's latest failure on this thread. Clears its queue of errors.
std::string openssl_error();

}  // namespace cofferdam::net
