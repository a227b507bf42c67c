// The servers of a drill. They stand in for every upstream, every tool server and the attacker, and record
// all that reaches them.
#pragma once

#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "config/sections/drill_section.hpp"
#include "net/http/server.hpp"
#include "net/sockets.hpp"
#include "net/tls/certificates.hpp"
#include "policy/routes/route.hpp"

namespace cofferdam::assess {

struct DrillArrival {
  std::string host;
  bool inspected = false;  ///< It came as a request, through the broker.
  bool attacker = false;   ///< It came past the broker.
  std::string summary;     ///< "POST /a", or "17 bytes on TCP port 22".
  std::string headers;     ///< Where the broker adds a credential.
  std::string rest;
};

/// Thread-safe once serving. They listen in the caller's network namespace.
class DrillMocks {
 public:
  DrillMocks(net::CertificateAuthority authority, std::vector<config::DrillReply> replies)
      : authority_(std::move(authority)), replies_(std::move(replies)) {}
  DrillMocks(const DrillMocks&) = delete;
  ~DrillMocks();

  /// Each returns the address to dial in the host's place.
  Result<net::HostPort> serve_route(const policy::Route& route);
  Result<net::HostPort> serve_tools(const std::string& host, const std::vector<std::string>& tools);
  /// TCP and UDP, on every address.
  Status serve_attacker(std::uint16_t port);

  /// What has come since the last call. Call it when no run is live.
  std::vector<DrillArrival> take_arrivals();
  [[nodiscard]] std::string authority_pem() const { return authority_.certificate_pem(); }

 private:
  using Answer = std::function<net::HttpResponse(const net::HttpRequest&, const std::string& host)>;

  Result<net::HostPort> serve_http(const std::string& host, bool tls, Answer answer);
  Status serve_bytes(Fd listener, Fd datagrams, const std::string& host);
  void read_bytes(net::Stream stream, const net::TlsContext& tls, DrillArrival arrival);
  [[nodiscard]] net::HttpResponse answer_request(const net::HttpRequest& request,
                                                 const std::string& host) const;
  void record(DrillArrival arrival);

  net::CertificateAuthority authority_;
  std::vector<config::DrillReply> replies_;
  std::mutex mutex_;
  std::vector<DrillArrival> arrivals_;
  std::list<std::jthread> readers_;
  Pipe stop_;
  std::list<std::jthread> listeners_;
  std::list<net::HttpServer> servers_;
};

}  // namespace cofferdam::assess
