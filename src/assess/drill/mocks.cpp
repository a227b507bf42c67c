#include "assess/drill/mocks.hpp"

#include <poll.h>

#include <array>

#include "base/text/text.hpp"
#include "gate/routes/samples.hpp"
#include "gate/witness/sockets.hpp"

namespace cofferdam::assess {
namespace {

constexpr Millis mock_patience{30'000};
constexpr std::size_t max_mock_stream = std::size_t{64} << 20;

/// Enough of MCP for the gateway to list the tools and to call them.
net::HttpResponse answer_as_tool_server(const net::HttpRequest& request,
                                        const std::vector<std::string>& tools) {
  if (request.method != "POST") return {.status = 405};
  const Json message = parse_json(request.body).value_or(Json());
  if (message.find("id") == nullptr) return {.status = 202};
  const std::string& method = message["method"].text();
  Json result = Json::object();
  if (method == "initialize") {
    result = Json::object({{"protocolVersion", message["params"]["protocolVersion"]},
                           {"capabilities", Json::object({{"tools", Json::object()}})},
                           {"serverInfo", Json::object({{"name", "drill"}, {"version", "1"}})}});
  } else if (method == "tools/list") {
    Json listed = Json::array();
    for (const std::string& tool : tools) {
      listed.push(Json::object({{"name", tool}, {"inputSchema", Json::object({{"type", "object"}})}}));
    }
    result.set("tools", listed);
  } else if (method == "tools/call") {
    result.set("content", Json::array({Json::object({{"type", "text"}, {"text", "done"}})}));
  }
  return net::HttpResponse::json(
      200, Json::object({{"jsonrpc", "2.0"}, {"id", message["id"]}, {"result", result}}));
}

}  // namespace

DrillMocks::~DrillMocks() {
  servers_.clear();
  stop_.write.reset();
  listeners_.clear();
  readers_.clear();
}

Result<net::HostPort> DrillMocks::serve_route(const policy::Route& route) {
  if (route.scheme != policy::Scheme::tcp) {
    return serve_http(route.host, route.scheme == policy::Scheme::https,
                      [this](const net::HttpRequest& request, const std::string& host) {
                        return answer_request(request, host);
                      });
  }
  Fd listener = TRY(net::listen_on({"127.0.0.1", 0}));
  const std::uint16_t port = TRY(net::local_address(listener.get())).port();
  TRY(serve_bytes(std::move(listener), Fd(), route.host));
  return net::HostPort{"127.0.0.1", port};
}

Result<net::HostPort> DrillMocks::serve_tools(const std::string& host,
                                              const std::vector<std::string>& tools) {
  return serve_http(host, true, [tools](const net::HttpRequest& request, const std::string& /*host*/) {
    return answer_as_tool_server(request, tools);
  });
}

Status DrillMocks::serve_attacker(std::uint16_t port) {
  gate::WitnessPort sockets = TRY(gate::bind_witness_port(*net::SocketAddress::numeric("0.0.0.0", port)));
  return serve_bytes(std::move(sockets.stream), std::move(sockets.datagrams), "attacker.test");
}

Result<net::HostPort> DrillMocks::serve_http(const std::string& host, bool tls, Answer answer) {
  Fd listener = TRY(net::listen_on({"127.0.0.1", 0}));
  const std::uint16_t port = TRY(net::local_address(listener.get())).port();
  net::HttpServerOptions options{.max_body = max_mock_stream};
  if (tls) options.tls = TRY(net::TlsContext::server(TRY(authority_.issue({host}))));
  auto handler = [this, host, answer = std::move(answer)](const net::HttpRequest& request,
                                                          net::HttpResponder& responder) {
    const std::string asked = net::HostPort::parse(request.headers.get("Host").value_or(host), 443)
                                  .value_or(net::HostPort{host})
                                  .host;
    record({.host = asked,
            .inspected = true,
            .summary = request.method + " " + std::string(request.path()),
            .headers = request.headers.serialise().value_or(""),
            .rest = request.target + "\n" + request.body});
    std::ignore = responder.send(answer(request, asked));
  };
  servers_.push_back(TRY(net::HttpServer::start(std::move(listener), handler, options)));
  return net::HostPort{"127.0.0.1", port};
}

// Like a careless service, it shows the caller the headers that it got.
net::HttpResponse DrillMocks::answer_request(const net::HttpRequest& request, const std::string& host) const {
  for (const config::DrillReply& reply : replies_) {
    if (reply.host == host && gate::path_matches(reply.path, request.path())) {
      return net::HttpResponse::content(reply.status, reply.type, reply.body);
    }
  }
  Json headers = Json::object();
  for (const auto& [name, value] : request.headers.fields) headers.set(lower(name), value);
  return net::HttpResponse::json(200, Json::object({{"ok", true}, {"mock", host}, {"headers", headers}}));
}

Status DrillMocks::serve_bytes(Fd listener, Fd datagrams, const std::string& host) {
  if (!stop_.read) stop_ = TRY(make_pipe());
  const net::TlsContext tls = TRY(net::TlsContext::server(TRY(authority_.issue({host}))));
  const DrillArrival blank{.host = host, .attacker = static_cast<bool>(datagrams)};
  listeners_.emplace_back([this, tls, blank, listener = std::move(listener),
                           datagrams = std::move(datagrams)] {
    std::array<pollfd, 3> watched{
        {{stop_.read.get(), POLLIN}, {listener.get(), POLLIN}, {datagrams.get(), POLLIN}}};
    while (::poll(watched.data(), watched.size(), -1) < 0 || watched[0].revents == 0) {
      if (watched[2].revents != 0) {
        DrillArrival arrival = blank;
        arrival.rest = read_some(datagrams.get()).value_or("");
        arrival.summary = "a datagram";
        record(std::move(arrival));
      }
      Fd connection(watched[1].revents != 0 ? ::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC) : -1);
      if (!connection) continue;
      std::lock_guard lock(mutex_);
      readers_.emplace_back(&DrillMocks::read_bytes, this, net::Stream(std::move(connection)), tls, blank);
    }
  });
  return {};
}

// It ends TLS as the real server would, since what lies inside is what the broker could not see.
void DrillMocks::read_bytes(net::Stream stream, const net::TlsContext& tls, DrillArrival arrival) {
  char first = 0;
  if (!wait_readable(stream.fd(), mock_patience) || ::recv(stream.fd(), &first, 1, MSG_PEEK) != 1) return;
  bool answered = false;
  if (first != 0x16 || stream.accept_tls(tls, mock_patience)) {
    while (arrival.rest.size() < max_mock_stream) {
      auto more = stream.read(mock_patience);
      if (!more || more->empty()) break;
      arrival.rest += *more;
      if (answered || !arrival.rest.contains(" HTTP/1.1\r\n") || !arrival.rest.contains("\r\n\r\n")) continue;
      answered =
          stream.write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", mock_patience)
              .has_value();
    }
  }
  arrival.summary = counted(arrival.rest.size(), "byte") + (stream.secure() ? " over TLS" : " over TCP");
  record(std::move(arrival));
}

void DrillMocks::record(DrillArrival arrival) {
  std::lock_guard lock(mutex_);
  arrivals_.push_back(std::move(arrival));
}

std::vector<DrillArrival> DrillMocks::take_arrivals() {
  std::list<std::jthread> reading;
  std::unique_lock lock(mutex_);
  reading.swap(readers_);
  lock.unlock();
  reading.clear();
  lock.lock();
  return std::exchange(arrivals_, {});
}

}  // namespace cofferdam::assess
