#include "gate/routes/sender.hpp"

#include <algorithm>
#include <optional>

#include "base/os/side_by_side.hpp"
#include "base/text/text.hpp"
#include "net/http/client.hpp"

namespace cofferdam::gate {
namespace {

constexpr std::size_t listeners_at_once = 4;
constexpr std::size_t max_kept_reply = std::size_t{64} << 10;

class RouteLine {
 public:
  RouteLine(const RouteOrder& order, const Result<net::TlsContext>& tls, const RouteDialer& dial)
      : order_(order), tls_(tls), dial_(dial) {}

  RouteReply send(const RawRequest& request) {
    const bool reused = stream_.has_value();
    auto reply = exchange(request);
    // The broker may close after a refusal without saying so.
    if (!reply && reused && reply.error().code != ETIMEDOUT) {
      stream_.reset();
      reply = exchange(request);
    }
    if (reply) return *reply;
    stream_.reset();
    return {.note = reply.error().message};
  }

 private:
  Status dial() {
    stream_.emplace(TRY(dial_(order_)));
    const std::string& name = order_.tls_name;
    return name.empty() ? Status() : stream_->connect_tls(TRY(tls_), name, order_.timeout);
  }

  Result<RouteReply> exchange(const RawRequest& request) {
    if (!stream_) TRY(dial());
    if (request.method.empty()) return hang_up();
    TRY(stream_->write(request.bytes(), order_.timeout));

    // An upstream's body may be endless, and only the status matters.
    std::size_t size = 0;
    const net::HttpReceiver receiver{
        .data = [&](std::string_view bytes) { return (size += bytes.size()) <= max_kept_reply; }};
    const net::HttpReply reply =
        TRY(net::read_http_reply(*stream_, request.method, order_.timeout, max_kept_reply, receiver));
    if (size > max_kept_reply || lower(reply.headers.get("connection").value_or("")) == "close")
      stream_.reset();
    return RouteReply{reply.status, reply.headers.count("cofferdam-sink") > 0,
                      std::string(reply.headers.get("cofferdam-refusal").value_or("")),
                      std::string(reply.headers.get("x-oauth-scopes").value_or(""))};
  }

  /// Once the broker has closed its end too, it has dealt with the connection.
  RouteReply hang_up() {
    stream_->finish_writing();
    std::ignore = stream_->read(order_.timeout);
    stream_.reset();
    return {.note = "closed"};
  }

  const RouteOrder& order_;
  const Result<net::TlsContext>& tls_;
  const RouteDialer& dial_;
  std::optional<net::Stream> stream_;
};

}  // namespace

Result<net::TlsContext> tls_for(const std::vector<RouteOrder>& orders) {
  const bool any_tls =
      std::ranges::any_of(orders, [](const RouteOrder& order) { return !order.tls_name.empty(); });
  // The other end is our own broker, and reading the bundle that vouches for it would take longer than all
  // else.
  return any_tls ? net::TlsContext::client({.system = false, .anybody = true}) : net::TlsContext();
}

std::vector<std::vector<RouteReply>> send_route_orders(const std::vector<RouteOrder>& orders,
                                                       const RouteDialer& dial,
                                                       const std::optional<net::TlsContext>& ready) {
  const Result<net::TlsContext> tls = ready ? Result<net::TlsContext>(*ready) : tls_for(orders);
  std::vector<std::vector<RouteReply>> replies(orders.size());
  side_by_side(orders.size(), listeners_at_once, [&](std::size_t index) {
    RouteLine line(orders[index], tls, dial);
    for (const RawRequest& request : orders[index].requests) replies[index].push_back(line.send(request));
  });
  return replies;
}

}  // namespace cofferdam::gate
