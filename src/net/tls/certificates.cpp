#include "net/tls/certificates.hpp"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/library/library.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "net/sockets.hpp"

namespace cofferdam::net {
namespace {

using SharedKey = std::shared_ptr<EVP_PKEY>;
using SharedCertificate = std::shared_ptr<X509>;
using OwnedBio = std::unique_ptr<BIO, decltype(&BIO_free)>;

OwnedBio bio_over(std::string_view text) {
  return {BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())), BIO_free};
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
/// A key of the older kind. OpenSSL 3 would put the newer kind into a certificate through its encoders, and
/// starting those takes longer than all the rest of making an authority.
Result<SharedKey> make_p256_key() {
  const std::unique_ptr<EC_KEY, decltype(&EC_KEY_free)> pair(EC_KEY_new_by_curve_name(NID_X9_62_prime256v1),
                                                             EC_KEY_free);
  SharedKey key(EVP_PKEY_new(), EVP_PKEY_free);
  if (!pair || !key || EC_KEY_generate_key(pair.get()) != 1 ||
      EVP_PKEY_set1_EC_KEY(key.get(), pair.get()) != 1)
    return fail("cannot make a key: {}", openssl_error());
  return key;
}
#pragma GCC diagnostic pop

struct CertificatePlan {
  std::string common_name;
  EVP_PKEY* key;
  Millis lifetime;
  std::vector<std::pair<int, std::string>> extensions;
};

bool fill_certificate(X509* certificate, X509* issuer, const CertificatePlan& plan) {
  constexpr long clock_skew = 24L * 60 * 60;
  constexpr std::size_t max_common_name = 64;
  std::uint64_t serial = 0;
  random_bytes(sizeof serial).copy(reinterpret_cast<char*>(&serial), sizeof serial);
  const std::string name = plan.common_name.substr(0, max_common_name);
  return X509_set_version(certificate, X509_VERSION_3) == 1 &&
         ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1U) == 1 &&
         X509_gmtime_adj(X509_getm_notBefore(certificate), -clock_skew) != nullptr &&
         X509_gmtime_adj(X509_getm_notAfter(certificate), plan.lifetime.count() / 1000) != nullptr &&
         X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_UTF8,
                                    reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) == 1 &&
         X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1 &&
         X509_set_pubkey(certificate, plan.key) == 1;
}

/// With no `authority`, the certificate signs itself.
Result<SharedCertificate> sign_certificate(const CertificatePlan& plan, const TlsIdentity* authority) {
  SharedCertificate certificate(X509_new(), X509_free);
  X509* issuer = authority != nullptr ? authority->certificate.get() : certificate.get();
  bool sound = certificate && fill_certificate(certificate.get(), issuer, plan);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate.get(), nullptr, nullptr, 0);
  for (const auto& [id, value] : plan.extensions) {
    X509_EXTENSION* extension = sound ? X509V3_EXT_nconf_nid(nullptr, &context, id, value.c_str()) : nullptr;
    sound = extension != nullptr && X509_add_ext(certificate.get(), extension, -1) == 1;
    X509_EXTENSION_free(extension);
  }
  EVP_PKEY* signer = authority != nullptr ? authority->key.get() : plan.key;
  if (!sound || X509_sign(certificate.get(), signer, EVP_sha256()) <= 0) {
    return fail("cannot make a certificate for {}: {}", printable(plan.common_name), openssl_error());
  }
  return certificate;
}

Result<std::string> alternative_name(const std::string& host) {
  if (SocketAddress::numeric(host, 0)) return "IP:" + host;
  // A comma would start another name.
  const std::string_view name = std::string_view(host).substr(host.starts_with("*.") ? 2 : 0);
  if (name.contains(':') || !HostPort::parse(name, 443)) {
    return bad_input("`{}` is no host name", printable(host, 100));
  }
  return "DNS:" + host;
}

}  // namespace

Result<TlsIdentity> TlsIdentity::from_pem(std::string_view chain_pem, std::string_view key_pem) {
  const auto chain = TRY(parse_certificates(chain_pem));
  const auto no_password = [](char*, int, int, void*) { return -1; };
  const SharedKey key(PEM_read_bio_PrivateKey(bio_over(key_pem).get(), nullptr, no_password, nullptr),
                      EVP_PKEY_free);
  if (!key) return bad_input("the key is no PEM private key without a password: {}", openssl_error());
  if (X509_check_private_key(chain.front().get(), key.get()) != 1) {
    return bad_input("the key does not belong to the first certificate: {}", openssl_error());
  }
  return TlsIdentity{chain.front(), key, {chain.begin() + 1, chain.end()}};
}

std::string TlsIdentity::certificate_pem() const {
  const OwnedBio bio(BIO_new(BIO_s_mem()), BIO_free);
  PEM_write_bio_X509(bio.get(), certificate.get());
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

Result<CertificateAuthority> CertificateAuthority::make(const std::string& common_name, Millis lifetime) {
  TRY(load_libraries({Library::crypto}));
  CertificateAuthority authority;
  authority.lifetime_ = lifetime;
  authority.own_.key = TRY(make_p256_key());
  authority.leaf_key_ = TRY(make_p256_key());
  const CertificatePlan plan{common_name,
                             authority.own_.key.get(),
                             lifetime,
                             {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                              {NID_key_usage, "critical,keyCertSign,cRLSign"},
                              {NID_subject_key_identifier, "hash"},
                              {NID_authority_key_identifier, "keyid:always"}}};
  authority.own_.certificate = TRY(sign_certificate(plan, nullptr));
  return authority;
}

std::string CertificateAuthority::hashed_name() const {
  return fmt::format("{:08x}.0", X509_subject_name_hash(own_.certificate.get()));
}

Result<TlsIdentity> CertificateAuthority::issue(const std::vector<std::string>& hosts) const {
  if (hosts.empty()) return bad_input("a certificate needs a host name");
  std::vector<std::string> names;
  names.reserve(hosts.size());
  for (const std::string& host : hosts) names.push_back(TRY(alternative_name(host)));
  const CertificatePlan plan{hosts.front(),
                             leaf_key_.get(),
                             lifetime_,
                             {{NID_basic_constraints, "critical,CA:FALSE"},
                              {NID_key_usage, "critical,digitalSignature"},
                              {NID_ext_key_usage, "serverAuth"},
                              {NID_subject_key_identifier, "hash"},
                              {NID_authority_key_identifier, "keyid:always"},
                              {NID_subject_alt_name, join(names, ",")}}};
  auto certificate = TRY(sign_certificate(plan, &own_));
  return TlsIdentity{std::move(certificate), leaf_key_, {}};
}

Result<std::vector<std::shared_ptr<x509_st>>> parse_certificates(std::string_view pem) {
  TRY(load_libraries({Library::crypto}));
  const OwnedBio bio = bio_over(pem);
  std::vector<SharedCertificate> certificates;
  ERR_clear_error();
  while (X509* certificate = PEM_read_bio_X509(bio.get(), nullptr, nullptr, nullptr)) {
    certificates.emplace_back(certificate, X509_free);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return bad_input("a certificate is damaged: {}", openssl_error());
  }
  ERR_clear_error();
  if (certificates.empty()) return bad_input("no PEM certificate (-----BEGIN CERTIFICATE-----) was found");
  return certificates;
}

std::string openssl_error() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "no reason given";
}

}  // namespace cofferdam::net
