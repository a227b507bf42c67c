// The sockets of a witness, and the addresses that a machine has.
#pragma once

#include <string>
#include <vector>

#include "net/sockets.hpp"

namespace cofferdam::gate {

/// TCP and UDP on one port.
struct WitnessPort {
  net::SocketAddress address;
  Fd stream;
  Fd datagrams;
};

/// Port 0 takes one that is free for both.
Result<WitnessPort> bind_witness_port(const net::SocketAddress& address);

/// Where questions are asked is "HOST:PORT", or the path of a Unix socket, which has a slash in it.
Result<Fd> listen_for_questions(const std::string& place);
Result<Fd> connect_for_question(const std::string& place, Millis timeout);
/// Without waiting: EAGAIN means that something listens and is busy.
Result<Fd> connect_unix_socket(const std::string& path);

/// The addresses of the interfaces that are up, without IPv6's link-local ones.
Result<std::vector<net::SocketAddress>> interface_addresses();

}  // namespace cofferdam::gate
