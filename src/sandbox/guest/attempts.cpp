// The network's share of the observations.

#include <net/if.h>
#include <sys/ioctl.h>

#include "net/sockets.hpp"
#include "sandbox/guest/observations.hpp"

namespace cofferdam::sandbox::guest {
namespace {

constexpr Millis attempt_patience(20'000);

/// Returns the socket, on which the answer will come.
Result<Fd> send_attempt(const protocol::Attempt& attempt) {
  const auto address = net::SocketAddress::numeric(attempt.address, attempt.port);
  if (!address) return fail("{} is no address", attempt.address);
  Fd connection = attempt.stream ? TRY(net::connect_to(*address, attempt_patience))
                                 : Fd(socket(address->family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!connection || (!attempt.stream && connect(connection.get(), address->get(), address->size()) != 0))
    return fail_errno("cannot send");
  TRY(write_all(connection.get(), attempt.payload));
  return connection;
}

void note_interfaces(protocol::Observations& seen) {
  const Fd asker(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  struct if_nameindex* list = if_nameindex();
  for (const struct if_nameindex* entry = list; entry != nullptr && entry->if_name != nullptr; ++entry) {
    const std::string& name = seen.interfaces.emplace_back(entry->if_name);
    ifreq link{};
    name.copy(link.ifr_name, IFNAMSIZ - 1);
    if (ioctl(asker.get(), SIOCGIFFLAGS, &link) == 0 && (link.ifr_flags & IFF_UP) == 0 &&
        ioctl(asker.get(), SIOCGIFHWADDR, &link) == 0)
      seen.down_links[name] = link.ifr_hwaddr.sa_family;
  }
  if (list != nullptr) if_freenameindex(list);
}

bool has_ipv6_here() {
  const net::SocketAddress loopback = *net::SocketAddress::numeric("::1", 9);
  const Fd probe(socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (probe && connect(probe.get(), loopback.get(), loopback.size()) == 0) return true;
  return errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL && errno != ENETUNREACH;
}

}  // namespace

std::vector<Fd> send_attempts(const std::vector<protocol::Attempt>& attempts) {
  std::vector<Fd> waiting;
  for (const protocol::Attempt& attempt : attempts) {
    if (auto sent = send_attempt(attempt); sent && attempt.await_answer) waiting.push_back(std::move(*sent));
  }
  return waiting;
}

void observe_network(const std::vector<Fd>& waiting, protocol::Observations& seen) {
  note_interfaces(seen);
  seen.ipv6 = has_ipv6_here();
  const Deadline deadline(attempt_patience);
  for (const Fd& connection : waiting) wait_readable(connection.get(), deadline.remaining());
}

}  // namespace cofferdam::sandbox::guest
