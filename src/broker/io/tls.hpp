// TLS on both sides of the broker: ended with the run's own authority, and begun again with full
// verification.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "broker/io/socket.hpp"
#include "net/tls/certificates.hpp"

namespace cofferdam::broker {

/// Where the system keeps the authorities that upstreams are verified against.
std::vector<std::string> system_trust_paths();
/// The first of the usual bundles that exists; empty if none does.
std::string system_bundle_path();

/// A PKCS #12 store, with no password, in which Java trusts the authority.
Result<std::string> make_java_truststore(const net::CertificateAuthority& authority);

/// The protocol that a finished handshake agreed on is HTTP/2.
bool chose_http2(const ssl_st* session);

class Tls {
 public:
  /// Given the name that a client asks for, which may be empty, returns the host to present a certificate
  /// for, or nothing to refuse the handshake.
  using ChooseHost = std::function<std::optional<std::string>(std::string_view asked)>;

  /// Makes the run's authority. `upstream_ca` is PEM, or empty.
  static Result<std::unique_ptr<Tls>> make(std::string_view upstream_ca);
  ~Tls();

  [[nodiscard]] const net::CertificateAuthority& authority() const;
  /// Does beforehand what the first handshake for `host` would have to.
  void prepare(const std::string& host);

  /// `choose` must outlive the handshake.
  TlsSession accept(ChooseHost& choose);
  TlsSession connect(const std::string& host, bool offer_http2);

 private:
  struct State;
  explicit Tls(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

/// Starting OpenSSL takes a seventh of a run's start. Done before the broker is forked, it serves the gate's
/// route checks too.
Status warm_up_openssl();

}  // namespace cofferdam::broker
