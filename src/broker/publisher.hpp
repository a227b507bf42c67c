// Offers ports inside the sandbox on the host's loopback. Only the supervisor can open a socket inside, so it
// accepts, and the broker then carries the bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "broker/broker.hpp"

namespace cofferdam::broker {

class Publisher {
 public:
  /// Takes the ports on the host. Connections wait until `start`.
  static Result<std::unique_ptr<Publisher>> bind(const std::vector<std::uint16_t>& ports);
  ~Publisher();

  /// `broker` must outlive this.
  void start(Broker& broker, OpenSocket open_inside);

 private:
  struct Port {
    std::uint16_t number;
    Fd listener;
  };
  void accept_all(Broker& broker, const OpenSocket& open_inside) const;

  std::vector<Port> ports_;
  Pipe stop_;
  std::thread thread_;
};

}  // namespace cofferdam::broker
