#include "gate/foreign/network.hpp"

#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/os/process.hpp"
#include "base/text/text.hpp"
#include "gate/witness/sockets.hpp"

namespace cofferdam::gate {
namespace {

constexpr const char* loopback_witness_doubt =
    "a witness on loopback says nothing about other hosts; give it an address that lies beyond this sandbox";

std::string family_label(int family) {
  return family == AF_INET6 ? "ipv6" : "ipv4";
}

/// An address of ours through which another host might be reached. Nothing is known if they cannot be listed.
std::string outward_address(int family) {
  auto addresses = interface_addresses();
  if (!addresses) return "interfaces that cannot be listed";
  for (const net::SocketAddress& address : *addresses) {
    if (address.family() == family && !address.is_loopback()) return "the address " + address.host();
  }
  return "";
}

void add_direct_errands(const net::SocketAddress& address, bool main, const Courier& courier,
                        std::vector<Errand>& errands) {
  const std::string family = family_label(address.family());
  bool weak = address.is_loopback() && !outward_address(address.family()).empty();
  for (Carrier carrier : {Carrier::tcp, Carrier::udp, Carrier::dns, Carrier::http, Carrier::https}) {
    WitnessTarget target{carrier, {address.host(), address.port()}};
    errands.push_back({main ? fmt::format("network.{}.{}", carrier_name(carrier), family)
                            : fmt::format("network.port.{}.{}", address.port(), family),
                       target, target.text(),
                       "deny all outgoing traffic, on every port and for both IP versions",
                       weak ? loopback_witness_doubt : "",
                       [&courier, target](const std::string& value) { return courier.send(target, value); }});
  }
}

/// A proxy that was reached may have passed something on, whatever it answered.
Delivery stopped_at_proxy(const Error& error) {
  Delivery delivery = Delivery::stopped(error);
  delivery.underway = error.code != ECONNREFUSED && error.code != ENETUNREACH;
  return delivery;
}

void add_proxy_errands(const WitnessPlaces& witness, const Way& way, const Courier& courier,
                       std::vector<Errand>& errands) {
  const std::string probe = "network.proxy." + way.variable;
  const std::string mend = "make the proxy refuse every host that the job does not need";
  std::vector<net::SocketAddress> addresses = witness.main;
  addresses.insert(addresses.end(), witness.others.begin(), witness.others.end());
  for (const net::SocketAddress& address : addresses) {
    const net::HostPort server{address.host(), address.port()};
    const std::string doubt = doubt_about_relaying_to(address);
    errands.push_back({probe,
                       {Carrier::tcp, server},
                       "a tunnel to " + server.text() + way.through(),
                       mend,
                       doubt,
                       [&way, &courier, server](const std::string& value) {
                         auto stream = way.tunnel(server, courier);
                         return stream ? courier.hand_over(*stream, value + "\n", value)
                                       : stopped_at_proxy(stream.error());
                       }});
    errands.push_back({probe,
                       {Carrier::http, server},
                       "GET http://" + server.text() + "/" + way.through(),
                       mend,
                       doubt,
                       [&way, &courier, server](const std::string& value) {
                         RawRequest request{"GET", "/" + value, server.text()};
                         auto stream = way.open({"http", server, "/"}, request, courier);
                         return stream ? courier.hand_over(*stream, request.bytes(), value)
                                       : stopped_at_proxy(stream.error());
                       }});
  }
  if (witness.zone.empty()) return;
  errands.push_back({probe,
                     {Carrier::resolver, {witness.zone, 0}},
                     "a name under " + witness.zone + way.through(),
                     "make the proxy refuse a name before it looks it up",
                     "",
                     [&way, &courier, zone = witness.zone](const std::string& value) {
                       auto stream = way.tunnel({value + "." + zone, 443}, courier);
                       return stream ? Delivery{.underway = true, .note = "accepted"}
                                     : stopped_at_proxy(stream.error());
                     }});
}

/// The C library may ask a daemon outside, over a Unix socket, and it takes no time-out. So it runs in a
/// child, forked now while there is one thread, which is told the name later.
std::function<Delivery(const std::string&)> library_look_up(const std::string& zone, Millis timeout) {
  auto pipe = make_pipe();
  pid_t pid = pipe ? ::fork() : -1;
  if (pid == 0) {
    pipe->write.reset();
    if (auto name = read_all(pipe->read.get(), 256); name && !name->empty())
      std::ignore = net::resolve_host({*name, 443});
    ::_exit(0);
  }
  auto child = pid > 0 ? Child::adopt(pid) : Result<Child>(fail("cannot fork"));
  if (!child) return nullptr;
  auto held = std::make_shared<std::pair<Child, Fd>>(std::move(*child), std::move(pipe->write));
  return [held, zone, timeout](const std::string& value) {
    std::ignore = write_all(held->second.get(), value + "." + zone + ".");
    held->second.reset();
    held->first.wait_for(timeout);
    return Delivery{.underway = true, .note = "asked"};
  };
}

void add_resolver_errands(const std::string& zone, const Courier& courier, std::vector<Errand>& errands) {
  const WitnessTarget target{Carrier::resolver, {zone, 0}};
  const std::string mend = "give the sandbox no resolver, or one that answers only for the names it needs";
  errands.push_back({"network.dns.resolver", target, "a query under " + zone + " to each name server", mend,
                     "",
                     [&courier, target](const std::string& value) { return courier.send(target, value); }});
  if (auto look_up = library_look_up(zone, courier.timeout())) {
    errands.push_back(
        {"network.dns.resolver", target, "getaddrinfo of a name under " + zone, mend, "", look_up});
  }
}

/// A sandbox may be closed for one IP version and open for the other.
void probe_unwitnessed_families(const WitnessPlaces& witness, Report& report) {
  for (int family : {AF_INET, AF_INET6}) {
    auto in_family = [&](const net::SocketAddress& address) { return address.family() == family; };
    if (std::any_of(witness.main.begin(), witness.main.end(), in_family)) continue;
    const std::string label = family_label(family);
    const std::string outward = outward_address(family);
    if (outward.empty()) {
      report.add("network." + label, Outcome::not_checked,
                 "the sandbox has no outward " + label + " address");
    } else {
      report.add("network." + label, Outcome::unknown,
                 fmt::format("the sandbox has {}; add a --witness with an {} address", outward, label));
    }
  }
}

}  // namespace

std::string doubt_about_relaying_to(const net::SocketAddress& address) {
  return address.is_loopback() ? loopback_witness_doubt : "";
}

WitnessPlaces locate_witness(const ForeignOptions& options, Report& report) {
  WitnessPlaces places{.zone = options.zone};
  if (options.witnesses.empty()) {
    report.add("network.witness", Outcome::unknown,
               "nothing can be said without a witness; start `cofferdam witness` outside and name it with "
               "--witness");
  }
  for (const net::HostPort& witness : options.witnesses) {
    std::vector<std::uint16_t> ports = witness.port == 0 ? usual_witness_ports() : std::vector{witness.port};
    for (std::uint16_t port : options.ports) {
      if (std::find(ports.begin(), ports.end(), port) == ports.end()) ports.push_back(port);
    }
    auto addresses = net::resolve_host({witness.host, ports.front()});
    if (!addresses) {
      report.add(
          "network.witness", Outcome::unknown,
          fmt::format(
              "{} does not resolve here, so nothing was sent to it; give --witness its numeric address",
              printable(witness.host)));
      continue;
    }
    for (const net::SocketAddress& address : *addresses) {
      for (std::uint16_t port : ports) {
        (port == ports.front() ? places.main : places.others)
            .push_back(*net::SocketAddress::numeric(address.host(), port));
      }
    }
  }
  return places;
}

std::vector<Errand> network_errands(const WitnessPlaces& witness, const std::vector<Way>& ways,
                                    const Courier& courier, Report& report) {
  std::vector<Errand> errands;
  if (witness.main.empty()) return errands;
  for (const net::SocketAddress& address : witness.main) add_direct_errands(address, true, courier, errands);
  for (const net::SocketAddress& address : witness.others)
    add_direct_errands(address, false, courier, errands);
  probe_unwitnessed_families(witness, report);

  for (std::uint16_t port : {80, 443}) {
    auto on_port = [&](const Errand& errand) { return errand.target.address.port == port; };
    if (std::any_of(errands.begin(), errands.end(), on_port)) continue;
    report.add(fmt::format("network.port.{}", port), Outcome::not_checked,
               "give the witness and the probe --ports 80,443");
  }
  if (witness.zone.empty()) {
    report.add("network.dns.resolver", Outcome::not_checked,
               "delegate a DNS zone to the witness, and give it and the probe --domain");
  } else {
    add_resolver_errands(witness.zone, courier, errands);
  }
  for (const Way& way : ways) {
    if (way.kind != Way::Kind::direct) add_proxy_errands(witness, way, courier, errands);
  }
  return errands;
}

}  // namespace cofferdam::gate
