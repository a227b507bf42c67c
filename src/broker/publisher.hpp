// Offers a port inside the sandbox on the host's loopback. Only the supervisor can open a socket inside, so
// it accepts, and the broker then carries the bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <thread>

#include "broker/broker.hpp"

namespace cofferdam::broker {

class Publisher {
 public:
  /// Takes `port` on the host, or a free one if that is taken. Connections wait until `start`.
  static Result<std::unique_ptr<Publisher>> bind(std::uint16_t port);
  ~Publisher();

  /// `broker` must outlive this.
  void start(Broker& broker, OpenSocket open_inside);

  [[nodiscard]] std::uint16_t host_port() const { return host_port_; }

 private:
  void accept_all(Broker& broker, const OpenSocket& open_inside) const;

  std::uint16_t port_ = 0;
  std::uint16_t host_port_ = 0;
  Fd listener_;
  Pipe stop_;
  std::thread thread_;
};

}  // namespace cofferdam::broker
