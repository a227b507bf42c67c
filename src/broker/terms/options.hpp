// What a broker is started with, and where a sandbox finds it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "net/sockets.hpp"
#include "policy/routes/route.hpp"

namespace cofferdam::broker {

/// The front door is there even with no routes: DNS on port 53, and ports 80 and 443, which refuse
/// everything.
inline constexpr const char* front_door_ipv4 = "198.18.0.1";
inline constexpr const char* front_door_ipv6 = "fd00:c0ff::1";
inline constexpr std::uint16_t dns_port = 53;

/// Inside: the certificates that clients trust. It exists if the run has an authority.
inline constexpr const char* ca_bundle_path = "/etc/ssl/certs/ca-certificates.crt";

/// An entry of `connect_to`. The certificate is still checked against the route's host.
struct Redirection {
  net::HostPort from;  ///< Its host may be a wildcard, or "*" for all.
  net::HostPort to;
};

struct UpstreamProxy {
  net::HostPort address;
  std::vector<std::string> bypass;  ///< Host patterns that are dialled directly.
  std::string secret;               ///< The name of a secret that holds "USER:PASSWORD"; empty for none.
};

struct Options {
  std::vector<policy::Route> routes;
  std::string upstream_ca;  ///< PEM certificates, trusted beside the system's.
  std::vector<Redirection> connect_to;
  std::optional<UpstreamProxy> proxy;
  /// The last routes that had a yes, if `routes` are a narrowing of them. What passes must pass these too, so
  /// a fault in the prover grants nothing.
  std::optional<std::vector<policy::Route>> approved_routes;
  /// Somebody can approve wider routes later. Clients read whom to trust as they start, so the run has its
  /// authority from the first.
  bool may_be_widened = false;
  /// Once commands run, a name that no route has leads to the front door, which reads the request and judges
  /// it as any other. So a refusal names the whole request, and a yes needs no new look-up. It needs
  /// `may_be_widened`.
  bool open_door = false;
  bool asks = false;  ///< A request that no route covers waits for an answer. It needs `open_door`.
  std::optional<std::uint64_t> token_limit;
  /// Routed names get addresses that clients do not take for private ones; see `AddressPlan`.
  bool public_addresses = false;
  int clock_speed = 1;  ///< Tests raise it to reach the time limits sooner. No config sets it.

  /// Whether the run has a certificate authority. Without one it never starts OpenSSL.
  [[nodiscard]] bool needs_authority() const;
};

enum class Stage : std::uint8_t {
  gate,       ///< No command has started. Requests go out, but neither taint the run nor use up limits.
  rehearsal,  ///< As `gate`, with a sink in place of every upstream.
  live,
  ended,  ///< The sandbox is gone. What is under way is recorded and dropped.
};

/// A TCP port inside the sandbox on which the broker serves a route.
struct Listener {
  std::string host;  ///< As the route has it, so it may be a wildcard.
  policy::Scheme scheme = policy::Scheme::https;
  std::string address;  ///< What the host resolves to inside.
  std::uint16_t port = 0;
  bool operator==(const Listener&) const = default;
};

}  // namespace cofferdam::broker
