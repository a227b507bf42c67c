#include "net/tls/certificates.hpp"

#include <openssl/x509_vfy.h>

#include "support/testing.hpp"

namespace cofferdam::net {
namespace {

/// What `openssl verify -x509_strict -verify_hostname HOST` would say.
bool verifies_strictly(const CertificateAuthority& authority, const TlsIdentity& leaf, const char* host) {
  const std::shared_ptr<X509_STORE> store(X509_STORE_new(), X509_STORE_free);
  X509_STORE_add_cert(store.get(), must(parse_certificates(authority.certificate_pem())).front().get());
  X509_STORE_set_flags(store.get(), X509_V_FLAG_X509_STRICT);
  X509_VERIFY_PARAM_set1_host(X509_STORE_get0_param(store.get()), host, 0);
  const std::shared_ptr<X509_STORE_CTX> context(X509_STORE_CTX_new(), X509_STORE_CTX_free);
  X509_STORE_CTX_init(context.get(), store.get(), leaf.certificate.get(), nullptr);
  return X509_verify_cert(context.get()) == 1;
}

TEST(Certificates, PassStrictVerificationForTheirOwnNamesAndAuthority) {
  const auto authority = must(CertificateAuthority::make("Test"));
  const std::string long_name = std::string(60, 'a') + ".example.test";
  const TlsIdentity leaf = must(authority.issue({long_name, "*.b.test", "::1"}));
  EXPECT_TRUE(verifies_strictly(authority, leaf, long_name.c_str()));
  EXPECT_TRUE(verifies_strictly(authority, leaf, "x.b.test"));
  EXPECT_FALSE(verifies_strictly(authority, leaf, "c.test"));
  EXPECT_FALSE(verifies_strictly(must(CertificateAuthority::make("Test")), leaf, "x.b.test"));
}

TEST(Certificates, ANameCannotSmuggleAnother) {
  EXPECT_FALSE(must(CertificateAuthority::make("Test")).issue({"a.test,DNS:b.test"}));
}

TEST(Certificates, BadPemNamesItsCause) {
  const std::string pem = must(CertificateAuthority::make("Test")).certificate_pem();
  EXPECT_EQ(must(parse_certificates(pem + "a comment\n" + pem)).size(), 2U);
  EXPECT_TRUE(contains(error_of(parse_certificates("")), "no PEM certificate"));
  EXPECT_TRUE(contains(error_of(parse_certificates(pem + pem.substr(0, 200))), "damaged"));
  EXPECT_TRUE(contains(error_of(TlsIdentity::from_pem(pem, pem)), "private key"));
}

}  // namespace
}  // namespace cofferdam::net
