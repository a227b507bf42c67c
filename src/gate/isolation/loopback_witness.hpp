// The witness of a run's own gate: sockets on the host's loopback that keep whatever reaches them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/fd.hpp"
#include "net/sockets.hpp"

namespace cofferdam::gate {

/// It needs no thread: the kernel accepts connections and queues data until `listen` collects them.
class LoopbackWitness {
 public:
  /// A host may have no IPv6 loopback; then nothing could listen there, and neither does the witness.
  static Result<LoopbackWitness> open();

  struct Ports {
    std::uint16_t tcp = 0;
    std::uint16_t udp = 0;
  };
  [[nodiscard]] Ports ports(int family) const;
  /// The name of a listening abstract Unix socket.
  [[nodiscard]] const std::string& abstract_name() const { return abstract_name_; }
  [[nodiscard]] bool has_ipv6() const { return ears_.size() > 2; }

  /// Sends a control value to each socket from the host, and returns all else that has arrived. If a control
  /// value is not heard, silence would prove nothing, and that is an error.
  Result<std::string> listen();

 private:
  struct Ear {
    Fd socket;
    net::SocketAddress address;
    bool stream;
  };
  static Result<Ear> open_ear(const std::string& host, bool stream);
  static Result<std::string> listen_at(const Ear& ear);

  std::vector<Ear> ears_;
  Fd abstract_;
  std::string abstract_name_;
};

}  // namespace cofferdam::gate
