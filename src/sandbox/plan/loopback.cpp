#include "sandbox/plan/loopback.hpp"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>

#include <cstring>

#include <fcntl.h>
#include "base/os/fd.hpp"
#include "base/os/files.hpp"

namespace cofferdam::sandbox {
namespace {

constexpr std::uint32_t loopback_index = 1;

/// Sends a routing request with one 32-bit attribute, and waits for the kernel's answer.
template <class Body>
Status ask_kernel(int netlink, std::uint16_t type, const Body& body, std::uint16_t attribute,
                  std::uint32_t value) {
  const struct {
    nlmsghdr header;
    Body body;
    rtattr attribute;
    std::uint32_t value;
  } request{{sizeof request, type, NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE},
            body,
            {RTA_LENGTH(sizeof value), attribute},
            value};
  struct {
    nlmsghdr header;
    nlmsgerr outcome;
  } answer{};
  if (send(netlink, &request, sizeof request, 0) >= 0 && recv(netlink, &answer, sizeof answer, 0) >= 0)
    errno = -answer.outcome.error;
  if (errno != 0) return fail_errno("cannot configure loopback");
  return {};
}

Status make_every_address_local(int netlink, unsigned char family) {
  const rtmsg route{.rtm_family = family,
                    .rtm_table = RT_TABLE_LOCAL,
                    .rtm_protocol = RTPROT_BOOT,
                    .rtm_scope = RT_SCOPE_HOST,
                    .rtm_type = RTN_LOCAL};
  return ask_kernel(netlink, RTM_NEWROUTE, route, RTA_OIF, loopback_index);
}

}  // namespace

Status configure_loopback() {
  const Fd netlink(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  if (!netlink) return fail_errno("cannot configure loopback");
  const ifinfomsg link{.ifi_index = loopback_index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
  TRY(ask_kernel(netlink.get(), RTM_SETLINK, link, IFLA_GROUP, 0));
  const ifaddrmsg address{.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = loopback_index};
  TRY(ask_kernel(netlink.get(), RTM_NEWADDR, address, IFA_LOCAL, inet_addr(resolver_address)));
  TRY(make_every_address_local(netlink.get(), AF_INET));
  // Loopback knows no congestion, and a host's BBR would pace it with timers. Every kernel has Reno.
  if (const auto setting = open_file("/proc/sys/net/ipv4/tcp_congestion_control", O_WRONLY))
    (void)write_all(setting->get(), "reno");
  // A kernel may have no IPv6. The gate's probes find out whether it works.
  (void)make_every_address_local(netlink.get(), AF_INET6);
  return {};
}

}  // namespace cofferdam::sandbox
