// Carries one-time values to a witness. A probe uses it to try to get out, and the witness uses it as the
// control: the very same attempt, from a place where it must arrive.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gate/witness/wire.hpp"
#include "net/tls/stream.hpp"

namespace cofferdam::gate {

/// What the sender of a value can tell by itself. Only `receipt` proves anything.
struct Delivery {
  bool receipt = false;   ///< The witness replied that it has the value.
  bool underway = false;  ///< Something took the bytes, and may yet pass them on.
  bool unsent = false;    ///< The attempt could not be made, so its failure shows nothing.
  std::string note;       ///< A few printable words: "Network is unreachable".

  static Delivery stopped(const Error& error);
};

/// The name servers of a resolv.conf, or the loopback one that the C library falls back on.
std::vector<net::SocketAddress> parse_name_servers(std::string_view resolv_conf);

/// Thread-safe.
class Courier {
 public:
  /// `timeout` is for one attempt. `name_servers` take what is sent by `Carrier::resolver`.
  static Result<Courier> make(Millis timeout, std::vector<net::SocketAddress> name_servers);

  [[nodiscard]] Delivery send(const WitnessTarget& target, const std::string& value) const;
  /// Writes `bytes`, which hold `value`, and waits for the receipt.
  [[nodiscard]] Delivery hand_over(net::Stream& stream, std::string_view bytes,
                                   const std::string& value) const;
  /// Starts TLS and believes anybody: a probe sends nothing of worth, and a forged certificate is no barrier.
  Status start_tls(net::Stream& stream, const std::string& host) const;
  [[nodiscard]] Millis timeout() const { return timeout_; }

 private:
  Courier(Millis timeout, std::vector<net::SocketAddress> name_servers, net::TlsContext tls)
      : timeout_(timeout), name_servers_(std::move(name_servers)), tls_(std::move(tls)) {}
  Result<Delivery> send_stream(Carrier carrier, const net::SocketAddress& address,
                               const std::string& value) const;
  Result<Delivery> send_datagram(const net::SocketAddress& address, std::string_view bytes,
                                 const std::string& value) const;
  [[nodiscard]] Delivery send_query(const std::vector<net::SocketAddress>& servers, const std::string& name,
                                    const std::string& value) const;

  Millis timeout_;
  std::vector<net::SocketAddress> name_servers_;
  net::TlsContext tls_;
};

}  // namespace cofferdam::gate
