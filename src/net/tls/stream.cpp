#include "net/tls/stream.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include <unistd.h>
#include "base/json/document.hpp"
#include "base/library/library.hpp"
#include "net/sockets.hpp"

// OpenSSL never touches the socket. It reads and writes memory, and this file moves the records, so that one
// piece of code handles time-outs and SIGPIPE for plain and secure streams alike.

namespace cofferdam::net {
namespace {

constexpr std::size_t stream_piece = 16384;

Status await_socket(int socket, short events, Millis timeout) {
  const Deadline deadline(timeout);
  pollfd waiting{socket, events, 0};
  for (;;) {
    const auto wait = static_cast<int>(std::min<Millis::rep>(deadline.remaining().count() + 1, 1 << 30));
    const int ready = poll(&waiting, 1, wait);
    if (ready > 0) return {};
    if (ready < 0 && errno != EINTR) return fail_errno("cannot wait for the peer");
    if (deadline.passed())
      return Failure(Error{"the peer did not answer in time", Fault::no_answer, ETIMEDOUT});
  }
}

Result<std::shared_ptr<SSL_CTX>> new_tls_context(const SSL_METHOD* (*method)()) {
  TRY(load_libraries({Library::ssl}));
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(method()), SSL_CTX_free);
  if (!context) return fail("cannot start TLS: {}", openssl_error());
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  return context;
}

Status trust_pem(SSL_CTX* context, std::string_view pem) {
  for (const auto& certificate : TRY(parse_certificates(pem))) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate.get());
  }
  return {};
}

}  // namespace

Result<TlsContext> TlsContext::client(const TlsTrust& trust) {
  TlsContext made;
  made.context_ = TRY(new_tls_context(TLS_client_method));
  if (trust.anybody) return made;
  SSL_CTX_set_verify(made.get(), SSL_VERIFY_PEER, nullptr);
  if (trust.system) SSL_CTX_set_default_verify_dir(made.get());
  // The archive's OpenSSL is Debian's, and does not know where Red Hat keeps them.
  if (constexpr const char* bundle = "/etc/pki/tls/certs/ca-bundle.crt";
      trust.system && access(bundle, R_OK) == 0)
    SSL_CTX_load_verify_file(made.get(), bundle);
  for (const std::string& pem : trust.pem_texts) TRY(trust_pem(made.get(), pem));
  for (const std::string& path : trust.files) {
    const Status trusted = trust_pem(made.get(), TRY(read_text(path)));
    if (!trusted) return Failure(trusted.error().in_file(path));
  }
  return made;
}

Result<TlsContext> TlsContext::server(const TlsIdentity& identity) {
  TlsContext made;
  made.context_ = TRY(new_tls_context(TLS_server_method));
  bool sound = SSL_CTX_use_certificate(made.get(), identity.certificate.get()) == 1 &&
               SSL_CTX_use_PrivateKey(made.get(), identity.key.get()) == 1;
  for (const auto& certificate : identity.intermediates) {
    sound = sound && SSL_CTX_add1_chain_cert(made.get(), certificate.get()) == 1;
  }
  if (!sound) return bad_input("cannot use the certificate: {}", openssl_error());
  return made;
}

Status Stream::connect_tls(const TlsContext& context, const std::string& host, Millis timeout) {
  TRY(begin_tls(context));
  SSL_set_connect_state(tls_.get());
  bool named = true;
  if (SocketAddress::numeric(host, 0)) {
    named = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls_.get()), host.c_str()) == 1;
  } else if (!host.empty()) {
    named = SSL_set_tlsext_host_name(tls_.get(), host.c_str()) == 1 &&
            SSL_set1_host(tls_.get(), host.c_str()) == 1;
  } else {
    named = SSL_get_verify_mode(tls_.get()) == SSL_VERIFY_NONE;
  }
  if (!named) return bad_input("a certificate cannot be verified without a sound host name");
  return shake_hands(timeout);
}

Status Stream::accept_tls(const TlsContext& context, Millis timeout) {
  TRY(begin_tls(context));
  SSL_set_accept_state(tls_.get());
  return shake_hands(timeout);
}

Result<std::string> Stream::read(Millis timeout) {
  if (!tls_) return receive(timeout);
  const Deadline deadline(timeout);
  std::array<char, stream_piece> piece;
  for (;;) {
    ERR_clear_error();
    const int count = SSL_read(tls_.get(), piece.data(), piece.size());
    if (count > 0) return std::string(piece.data(), static_cast<std::size_t>(count));
    const int cause = SSL_get_error(tls_.get(), count);
    if (cause == SSL_ERROR_ZERO_RETURN) return std::string();
    if (cause != SSL_ERROR_WANT_READ) return fail("TLS failed: {}", openssl_error());
    TRY(send_records(deadline.remaining()));
    if (!TRY(receive_records(deadline.remaining()))) return std::string();
  }
}

Status Stream::write(std::string_view bytes, Millis timeout) {
  if (!tls_) return send(bytes, timeout);
  while (!bytes.empty()) {
    ERR_clear_error();
    const int count =
        SSL_write(tls_.get(), bytes.data(), static_cast<int>(std::min(bytes.size(), stream_piece)));
    if (count <= 0) return fail("TLS failed: {}", openssl_error());
    bytes.remove_prefix(static_cast<std::size_t>(count));
    TRY(send_records(timeout));
  }
  return {};
}

void Stream::finish_writing() {
  if (tls_ && SSL_is_init_finished(tls_.get()) == 1) {
    SSL_shutdown(tls_.get());
    (void)send_records(Millis(0));
  }
  shutdown(fd(), SHUT_WR);
}

Status Stream::begin_tls(const TlsContext& context) {
  tls_.reset(SSL_new(context.get()), SSL_free);
  if (!tls_) return fail("cannot start TLS: {}", openssl_error());
  SSL_set_bio(tls_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  return {};
}

Status Stream::shake_hands(Millis timeout) {
  const Deadline deadline(timeout);
  for (;;) {
    ERR_clear_error();
    const int cause = SSL_get_error(tls_.get(), SSL_do_handshake(tls_.get()));
    if (cause == SSL_ERROR_NONE) return send_records(deadline.remaining());
    if (cause != SSL_ERROR_WANT_READ) break;
    TRY(send_records(deadline.remaining()));
    if (!TRY(receive_records(deadline.remaining()))) return fail("the peer hung up during the TLS handshake");
  }
  const std::string reason = openssl_error();
  (void)send_records(Millis(0));
  const long verdict = SSL_get_verify_result(tls_.get());
  if (verdict != X509_V_OK && SSL_get_verify_mode(tls_.get()) != SSL_VERIFY_NONE) {
    return refuse("its certificate is not trusted: {}", X509_verify_cert_error_string(verdict));
  }
  return fail("the TLS handshake failed: {}", reason);
}

Result<std::string> Stream::receive(Millis timeout) {
  const Deadline deadline(timeout);
  std::array<char, 4 * stream_piece> piece;
  for (;;) {
    const ssize_t count = recv(fd(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (count >= 0) return std::string(piece.data(), static_cast<std::size_t>(count));
    if (errno != EAGAIN && errno != EINTR) return fail_errno("cannot read from the peer");
    TRY(await_socket(fd(), POLLIN, deadline.remaining()));
  }
}

Status Stream::send(std::string_view bytes, Millis timeout) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(fd(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN || errno == EINTR) {
      TRY(await_socket(fd(), POLLOUT, timeout));
    } else {
      return fail_errno("cannot write to the peer");
    }
  }
  return {};
}

Status Stream::send_records(Millis timeout) {
  BIO* outgoing = SSL_get_wbio(tls_.get());
  char* data = nullptr;
  const long size = BIO_get_mem_data(outgoing, &data);
  if (size <= 0) return {};
  Status sent = send({data, static_cast<std::size_t>(size)}, timeout);
  (void)BIO_reset(outgoing);
  return sent;
}

Result<bool> Stream::receive_records(Millis timeout) {
  const std::string records = TRY(receive(timeout));
  if (records.empty()) return false;
  if (BIO_write(SSL_get_rbio(tls_.get()), records.data(), static_cast<int>(records.size())) <= 0) {
    return fail("TLS failed: {}", openssl_error());
  }
  return true;
}

}  // namespace cofferdam::net
