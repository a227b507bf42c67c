// Blocking bytes over a socket, plain or inside TLS, with time-outs. Nothing here raises SIGPIPE.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/os/fd.hpp"
#include "net/tls/certificates.hpp"

// OpenSSL's SSL and SSL_CTX.
struct ssl_st;
struct ssl_ctx_st;

namespace cofferdam::net {

/// Whom a TLS client believes.
struct TlsTrust {
  bool system = true;                  ///< The system's hashed directory, read as certificates are needed.
  std::vector<std::string> files;      ///< Paths of PEM files.
  std::vector<std::string> pem_texts;  ///< The content of such files.
  bool anybody = false;                ///< Verify nothing. For probes, which send nothing of value.
};

/// Settings for many connections; TLS 1.2 or later. Thread-safe, and copies share them.
class TlsContext {
 public:
  static Result<TlsContext> client(const TlsTrust& trust);
  static Result<TlsContext> server(const TlsIdentity& identity);
  [[nodiscard]] ssl_ctx_st* get() const { return context_.get(); }

 private:
  std::shared_ptr<ssl_ctx_st> context_;
};

/// Not thread-safe, but another thread may end a wait by calling shutdown(2) on `fd()`. When time runs out,
/// `Error::code` is ETIMEDOUT.
class Stream {
 public:
  explicit Stream(Fd socket) : socket_(std::move(socket)) {}

  /// Shakes hands as a client. `host` must be in the certificate, and is sent as SNI unless it is numeric or
  /// empty. A certificate that fails verification is `Fault::refused`.
  Status connect_tls(const TlsContext& context, const std::string& host, Millis timeout);
  Status accept_tls(const TlsContext& context, Millis timeout);

  /// Some bytes; empty at the end of input.
  Result<std::string> read(Millis timeout);
  /// All of `bytes`. `timeout` is for each wait.
  Status write(std::string_view bytes, Millis timeout);
  /// Tells the peer that nothing more will be written.
  void finish_writing();

  [[nodiscard]] int fd() const { return socket_.get(); }
  [[nodiscard]] bool secure() const { return tls_ != nullptr; }

 private:
  Status begin_tls(const TlsContext& context);
  Status shake_hands(Millis timeout);
  Result<std::string> receive(Millis timeout);
  Status send(std::string_view bytes, Millis timeout);
  Status send_records(Millis timeout);
  Result<bool> receive_records(Millis timeout);

  Fd socket_;
  std::shared_ptr<ssl_st> tls_;
};

}  // namespace cofferdam::net
