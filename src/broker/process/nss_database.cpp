#include "broker/process/nss_database.hpp"

#include <openssl/evp.h>
#include <openssl/x509.h>
#include <sqlite3.h>

#include <memory>

#include "base/text/encoding.hpp"

namespace cofferdam::broker {
namespace {

// An object is a row, and each of its PKCS #11 attributes a column that is named after the attribute's
// number. These are the ones that NSS asks for of a certificate and of the trust in it.
constexpr std::string_view nss_table =
    "PRAGMA page_size = 1024; PRAGMA journal_mode = OFF; BEGIN;"
    "CREATE TABLE nssPublic (id PRIMARY KEY, a0, a1, a2, a3, a11, a80, a81, a82, a86, a87, a101, a102, a170,"
    "ace534351, ace534352, ace534367, ace536358, ace536359, ace53635a, ace53635b, ace536360, ace5363b4, "
    "ace5363b5);";

template <class T>
std::string der_in_hex(const T* value, int (*write)(const T*, unsigned char**)) {
  unsigned char* bytes = nullptr;
  const int size = write(value, &bytes);
  std::string hex = size > 0 ? to_hex({reinterpret_cast<char*>(bytes), static_cast<std::size_t>(size)}) : "";
  OPENSSL_free(bytes);
  return hex;
}

}  // namespace

Result<std::string> make_nss_database(const net::CertificateAuthority& authority) {
  const X509* certificate = authority.certificate();
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned digest_size = 0;
  if (X509_digest(certificate, EVP_sha1(), digest, &digest_size) != 1)
    return fail("cannot make the NSS database: {}", net::openssl_error());
  // Both are on the token, public and modifiable, with a label, an issuer and a serial number.
  const std::string name = der_in_hex(X509_get_subject_name(certificate), i2d_X509_NAME);
  const std::string common =
      fmt::format("x'01', x'00', x'01', x'{}', x'{}', x'{}'", to_hex("Cofferdam"), name,
                  der_in_hex(X509_get0_serialNumber(certificate), i2d_ASN1_INTEGER));
  const std::string statements = fmt::format(
      "{0}"
      // The certificate: its class, type, content, subject and id.
      "INSERT INTO nssPublic (id, a1, a2, a170, a3, a81, a82, a0, a80, a11, a101, a102)"
      "VALUES (1, {1}, x'00000001', x'00000000', x'{2}', x'{3}', x'{4}');"
      // The trust in it: its class and its SHA-1; an authority for servers, and for nothing else.
      "INSERT INTO nssPublic (id, a1, a2, a170, a3, a81, a82, a0, ace5363b4,"
      "ace536358, ace536359, ace53635a, ace53635b, ace536360)"
      "VALUES (2, {1}, x'ce534353', x'{4}', x'ce534352', x'ce534353', x'ce534353', x'ce534353', x'00');"
      "COMMIT",
      nss_table, common, der_in_hex(certificate, i2d_X509), name,
      to_hex({reinterpret_cast<char*>(digest), digest_size}));

  sqlite3* opened = nullptr;
  const int status = sqlite3_open(":memory:", &opened);
  const std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database(opened, sqlite3_close);
  if (status != SQLITE_OK || sqlite3_exec(opened, statements.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
    return fail("cannot make the NSS database: {}", sqlite3_errmsg(opened));
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, decltype(&sqlite3_free)> bytes(
      sqlite3_serialize(opened, "main", &size, 0), sqlite3_free);
  if (!bytes) return fail("cannot make the NSS database: out of memory");
  return std::string(reinterpret_cast<char*>(bytes.get()), static_cast<std::size_t>(size));
}

}  // namespace cofferdam::broker
