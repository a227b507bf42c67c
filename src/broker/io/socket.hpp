// A non-blocking TCP connection, in plain text or TLS. OpenSSL never touches the descriptor: it reads from
// and writes to memory, so that one system call moves many records.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "broker/io/loop.hpp"

// OpenSSL's SSL and BIO.
struct ssl_st;
struct bio_st;

namespace cofferdam::broker {

using TlsSession = std::unique_ptr<ssl_st, void (*)(ssl_st*)>;

/// Empties a buffer, and frees it if it is large, so that an idle connection costs little.
void release(std::string& buffer);

class Socket {
 public:
  Socket(Loop& loop, Fd fd, Task& owner);
  ~Socket();
  void hand_to(Task& owner) { watch_.owner = &owner; }

  /// From now on, `input` and `write` carry what is inside TLS. What `input` holds is the handshake's start.
  void start_tls(TlsSession session);
  [[nodiscard]] ssl_st* tls() const { return tls_.get(); }
  [[nodiscard]] bool handshaking() const { return handshaking_; }

  /// Adds at most about a window to `input`. Wakes the owner again if there may be more.
  void receive();
  /// Keeps everything: the caller watches `backlog`.
  void write(std::string_view bytes);
  void flush();
  /// Sends the end of the stream, once all before it has been flushed.
  void end_output();
  /// Acknowledges what has come without the usual delay, for a peer that waits for that before it sends more.
  void acknowledge_now() const;
  /// Asks the kernel whether the peer has sent or closed since the last poll.
  [[nodiscard]] bool is_quiet() const;

  [[nodiscard]] std::size_t backlog() const { return plain_.size() + wire_.size(); }
  [[nodiscard]] bool connected() const { return watch_.writable; }
  /// Nothing more will be added to `input`.
  [[nodiscard]] bool input_ended() const { return input_ended_; }
  /// Nothing more can be sent. What the peer sent before may still be received.
  [[nodiscard]] bool broken() const { return watch_.broken || !fault_.empty(); }
  /// Why the connection failed; empty if it has not, or nothing was tried since.
  [[nodiscard]] const std::string& fault() const { return fault_; }

  std::string input;

 private:
  static int give_ciphertext(bio_st* bio, char* into, int size);
  static int take_ciphertext(bio_st* bio, const char* bytes, int size);
  void decrypt(std::string_view ciphertext);
  void encrypt(std::string_view bytes);
  void fail_tls();

  Loop& loop_;
  Watch watch_;
  std::string plain_;         ///< Small writes, gathered so that they share a record.
  std::string wire_;          ///< What the kernel has not taken yet.
  std::string_view arrived_;  ///< What OpenSSL has not taken yet, during `decrypt`.
  std::string fault_;
  TlsSession tls_{nullptr, nullptr};
  bool handshaking_ = false;
  bool input_ended_ = false;
  bool ending_output_ = false;
  bool output_ended_ = false;
};

}  // namespace cofferdam::broker
