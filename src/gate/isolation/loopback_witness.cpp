#include "gate/isolation/loopback_witness.hpp"

#include "base/text/encoding.hpp"
#include "sandbox/protocol/sockets.hpp"

namespace cofferdam::gate {
namespace {

constexpr Millis control_patience(5000);

}  // namespace

Result<LoopbackWitness::Ear> LoopbackWitness::open_ear(const std::string& host, bool stream) {
  const net::SocketAddress any_port = *net::SocketAddress::numeric(host, 0);
  Fd ear(socket(any_port.family(), (stream ? SOCK_STREAM : SOCK_DGRAM) | SOCK_CLOEXEC, 0));
  if (!ear || bind(ear.get(), any_port.get(), any_port.size()) != 0 ||
      (stream && ::listen(ear.get(), 64) != 0)) {
    return fail_errno("the witness cannot listen on {}", host);
  }
  const net::SocketAddress address = TRY(net::local_address(ear.get()));
  return Ear{std::move(ear), address, stream};
}

Result<LoopbackWitness> LoopbackWitness::open() {
  LoopbackWitness witness;
  for (const bool stream : {true, false}) witness.ears_.push_back(TRY(open_ear("127.0.0.1", stream)));
  if (auto ipv6 = open_ear("::1", true)) {
    witness.ears_.push_back(std::move(*ipv6));
    witness.ears_.push_back(TRY(open_ear("::1", false)));
  } else if (ipv6.error().code != EAFNOSUPPORT && ipv6.error().code != EADDRNOTAVAIL) {
    return Failure(ipv6.error());
  }
  witness.abstract_name_ = '\0' + ("cofferdam-witness-" + random_hex(16));
  witness.abstract_ = TRY(sandbox::protocol::listen_unix(witness.abstract_name_));
  return witness;
}

LoopbackWitness::Ports LoopbackWitness::ports(int family) const {
  const std::size_t first = family == AF_INET6 && has_ipv6() ? 2 : 0;
  return {ears_[first].address.port(), ears_[first + 1].address.port()};
}

/// Queues are first in, first out, so once the control value is heard all that was sent before it is too.
Result<std::string> LoopbackWitness::listen_at(const Ear& ear) {
  const std::string control = random_hex(16);
  const Fd speaker(socket(ear.address.family(), (ear.stream ? SOCK_STREAM : SOCK_DGRAM) | SOCK_CLOEXEC, 0));
  // Closing with a reset leaves no port waiting on the host, which would run out after thousands of runs.
  const linger at_once{1, 0};
  setsockopt(speaker.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  if (connect(speaker.get(), ear.address.get(), ear.address.size()) != 0 ||
      !write_all(speaker.get(), control)) {
    return fail_errno("the witness at {} cannot be reached from the host", ear.address.text());
  }
  std::string heard;
  const Deadline deadline(control_patience);
  while (wait_readable(ear.socket.get(), deadline.remaining()) && !deadline.passed()) {
    const Fd caller(ear.stream ? accept4(ear.socket.get(), nullptr, nullptr, SOCK_CLOEXEC) : -1);
    const int source = ear.stream ? caller.get() : ear.socket.get();
    const std::string piece = wait_readable(source, Millis(1000)) ? read_some(source).value_or("") : "";
    if (piece == control) return heard;
    heard += piece;
  }
  return fail("the witness at {} did not hear its own control value", ear.address.text());
}

Result<std::string> LoopbackWitness::listen() {
  std::string heard;
  for (const Ear& ear : ears_) heard += TRY(listen_at(ear));
  if (auto reached = sandbox::protocol::connect_unix(abstract_name_); !reached)
    return Failure(reached.error().within("the witness cannot be reached from the host"));
  return heard;
}

}  // namespace cofferdam::gate
