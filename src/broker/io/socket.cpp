#include "broker/io/socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <cstring>

#include "net/tls/certificates.hpp"

namespace cofferdam::broker {
namespace {

constexpr std::size_t tls_record_size = SSL3_RT_MAX_PLAIN_LENGTH;
constexpr std::size_t kept_capacity = 2048;

long control_memory_bio(BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
  return command == BIO_CTRL_FLUSH ? 1 : 0;
}

}  // namespace

void release(std::string& buffer) {
  buffer.clear();
  if (buffer.capacity() > kept_capacity) buffer.shrink_to_fit();
}

Socket::Socket(Loop& loop, Fd fd, Task& owner) : loop_(loop), watch_(loop, std::move(fd), owner) {}

Socket::~Socket() = default;

int Socket::give_ciphertext(BIO* bio, char* into, int size) {
  std::string_view& arrived = static_cast<Socket*>(BIO_get_data(bio))->arrived_;
  BIO_clear_retry_flags(bio);
  if (arrived.empty()) {
    BIO_set_retry_read(bio);
    return -1;
  }
  const std::size_t count = arrived.copy(into, static_cast<std::size_t>(size));
  arrived.remove_prefix(count);
  return static_cast<int>(count);
}

int Socket::take_ciphertext(BIO* bio, const char* bytes, int size) {
  static_cast<Socket*>(BIO_get_data(bio))->wire_.append(bytes, static_cast<std::size_t>(size));
  return size;
}

void Socket::start_tls(TlsSession session) {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "cofferdam socket");
    BIO_meth_set_read(made, give_ciphertext);
    BIO_meth_set_write(made, take_ciphertext);
    BIO_meth_set_ctrl(made, control_memory_bio);
    return made;
  }();
  BIO* bio = BIO_new(method);
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  tls_ = std::move(session);
  SSL_set_bio(tls_.get(), bio, bio);
  handshaking_ = true;
  decrypt(std::exchange(input, {}));
}

void Socket::receive() {
  if (!watch_.readable || input_ended_) return;
  const std::size_t wanted = loop_.window();
  char* const room = loop_.scratch();
  const ssize_t count = recv(watch_.fd(), room, wanted, MSG_DONTWAIT);
  if (count < 0 && errno == EAGAIN) {
    watch_.readable = false;
    return;
  }
  if (count <= 0) {
    if (count < 0 && fault_.empty()) fault_ = std::strerror(errno);
    input_ended_ = true;
    return;
  }
  // A short read has emptied the kernel's queue, which saves the call that would only say so.
  const std::string_view bytes(room, static_cast<std::size_t>(count));
  watch_.readable = bytes.size() == wanted || watch_.hung_up;
  if (watch_.readable) watch_.owner->wake();
  if (tls_) {
    decrypt(bytes);
  } else {
    input += bytes;
  }
}

void Socket::decrypt(std::string_view ciphertext) {
  arrived_ = ciphertext;
  int result = 1;
  if (handshaking_) {
    result = SSL_do_handshake(tls_.get());
    handshaking_ = result != 1;
  }
  while (result > 0 && (!arrived_.empty() || SSL_pending(tls_.get()) > 0)) {
    // A record that began in an earlier read may not fit, and is then taken in two steps.
    const std::size_t before = input.size();
    const auto pending = static_cast<std::size_t>(SSL_pending(tls_.get()));
    const std::size_t slack = ciphertext.size() > tls_record_size ? tls_record_size : 0;
    if (input.capacity() < before + arrived_.size() + pending)
      input.reserve(before + arrived_.size() + pending + slack);
    input.resize_and_overwrite(input.capacity(), [&](char* data, std::size_t size) {
      result = SSL_read(tls_.get(), data + before, static_cast<int>(size - before));
      return before + static_cast<std::size_t>(std::max(result, 0));
    });
  }
  arrived_ = {};
  if (result > 0) return;
  const int error = SSL_get_error(tls_.get(), result);
  if (error == SSL_ERROR_WANT_READ) return;
  input_ended_ = true;
  if (error != SSL_ERROR_ZERO_RETURN || handshaking_) fail_tls();
}

void Socket::fail_tls() {
  const long verdict = SSL_get_verify_result(tls_.get());
  const std::string reason = net::openssl_error();
  fault_ = verdict == X509_V_OK ? "TLS failed: " + reason
                                : fmt::format("its certificate failed verification: {}",
                                              X509_verify_cert_error_string(verdict));
}

void Socket::write(std::string_view bytes) {
  if (!tls_) {
    wire_ += bytes;
  } else if (bytes.size() < tls_record_size / 2) {
    plain_ += bytes;
  } else {
    wire_.reserve(backlog() + bytes.size() + bytes.size() / 256 + 256);
    encrypt(plain_);
    plain_.clear();
    encrypt(bytes);
  }
}

void Socket::encrypt(std::string_view bytes) {
  if (bytes.empty() || !fault_.empty()) return;
  if (SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size())) <= 0) fail_tls();
}

void Socket::flush() {
  encrypt(plain_);
  release(plain_);
  if (!wire_.empty() && watch_.writable) {
    const ssize_t count = send(watch_.fd(), wire_.data(), wire_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) {
      watch_.broken = true;
      release(wire_);
    } else if (count == static_cast<ssize_t>(wire_.size())) {
      release(wire_);
    } else {
      wire_.erase(0, static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
      watch_.writable = false;
    }
  }
  if (ending_output_ && wire_.empty() && !std::exchange(output_ended_, true)) shutdown(watch_.fd(), SHUT_WR);
}

void Socket::end_output() {
  if (!std::exchange(ending_output_, true) && tls_ && !handshaking_ && fault_.empty()) {
    encrypt(plain_);
    plain_.clear();
    if (SSL_shutdown(tls_.get()) < 0) ERR_clear_error();
  }
  flush();
}

void Socket::acknowledge_now() const {
  const int on = 1;
  setsockopt(watch_.fd(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
}

bool Socket::is_quiet() const {
  char byte = 0;
  return recv(watch_.fd(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

}  // namespace cofferdam::broker
