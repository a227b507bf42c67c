// A container's published ports: on the host's loopback, or on that of the sandbox which started it.
#pragma once

#include <thread>
#include "engine/links/switchboard.hpp"

namespace cofferdam::engine {

class Ports {
 public:
  /// Connections wait until `start`. `parent` may be null.
  static Result<std::unique_ptr<Ports>> bind(const std::vector<PortBinding>& wanted, Parent* parent);
  ~Ports();

  /// Each with the port that it got.
  [[nodiscard]] const std::vector<PortBinding>& bound() const { return bound_; }
  /// Both must outlive this.
  void start(Switchboard& switchboard, const Switchboard::Place& place);

 private:
  void accept_clients(Switchboard& switchboard, const Switchboard::Place& place) const;

  std::vector<PortBinding> bound_;
  std::vector<Fd> listeners_;
  std::thread thread_;
};

/// A listener on a socket that was made in some sandbox.
Result<Fd> listen_inside(Result<Fd> made, const std::string& address, std::uint16_t port);

}  // namespace cofferdam::engine
