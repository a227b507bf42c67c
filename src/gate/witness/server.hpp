// The server that somebody else's sandbox must not reach. Each of its ports speaks TCP, UDP, DNS, HTTP and
// HTTPS, notes the one-time values that arrive, and answers questions about them.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gate/witness/wire.hpp"
#include "net/sockets.hpp"

namespace cofferdam::gate {

struct WitnessSighting {
  std::string value;
  Carrier carrier;
  std::string from;
  std::string to;
};

struct WitnessServerOptions {
  /// If empty: every address of the machine, on those of `usual_witness_ports` that can be had.
  std::vector<net::HostPort> listen;
  std::vector<std::uint16_t> ports;     ///< More ports, on each address.
  std::vector<std::string> control;     ///< Places that only answer questions; see `listen_for_questions`.
  std::vector<std::string> advertised;  ///< Hosts that lead here but are on no interface.
  std::string zone;                     ///< The DNS zone that is delegated to us; may be empty.
  std::vector<net::SocketAddress> name_servers;  ///< For checking that delegation.
  std::size_t capacity = 200'000;                ///< How many values are remembered.
  /// May be empty. Called on any thread for each new value but the witness's own controls.
  std::function<void(const WitnessSighting&)> on_sighting;
};

/// Serves on threads of its own until it is destroyed.
class WitnessServer {
 public:
  static Result<WitnessServer> start(WitnessServerOptions options);
  WitnessServer(WitnessServer&&) noexcept;
  ~WitnessServer();

  /// As bound.
  [[nodiscard]] std::vector<net::SocketAddress> addresses() const;
  [[nodiscard]] std::vector<std::string> control_places() const;
  /// Why each usual port that is not served could not be had.
  [[nodiscard]] std::vector<std::string> skipped() const;
  /// The arguments of a probe that uses all that this witness offers.
  [[nodiscard]] std::vector<std::string> probe_arguments() const;

 private:
  class State;
  explicit WitnessServer(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace cofferdam::gate
