#include "gate/route_sender.hpp"

#include <algorithm>
#include <optional>

#include "base/http_client.hpp"
#include "base/side_by_side.hpp"
#include "base/text.hpp"

namespace cofferdam::gate {
namespace {

constexpr std::size_t listeners_at_once = 4;
constexpr std::size_t max_kept_reply = std::size_t{64} << 10;

class RouteLine {
 public:
  RouteLine(const Json& order, const Result<TlsContext>& tls)
      : order_(order), tls_(tls), timeout_(order["timeout"].to_int().value_or(0)) {}

  Json send(const Json& request) {
    const bool reused = stream_.has_value();
    auto reply = exchange(request);
    // The broker may close after a refusal without saying so.
    if (!reply && reused && reply.error().code != ETIMEDOUT) {
      stream_.reset();
      reply = exchange(request);
    }
    if (reply) return *reply;
    stream_.reset();
    return Json::object({{"note", reply.error().message}});
  }

 private:
  Status dial() {
    const HostPort listener = TRY(HostPort::parse(order_["listener"].text()));
    stream_.emplace(TRY(connect_to(listener, timeout_)));
    const std::string& name = order_["tls_name"].text();
    return name.empty() ? Status() : stream_->connect_tls(TRY(tls_), name, timeout_);
  }

  Result<Json> exchange(const Json& request) {
    if (!stream_) TRY(dial());
    if (request["method"].text().empty()) return hang_up();
    TRY(stream_->write(request["bytes"].text(), timeout_));

    // An upstream's body may be endless, and only the status matters.
    std::size_t size = 0;
    const HttpReceiver receiver{
        .data = [&](std::string_view bytes) { return (size += bytes.size()) <= max_kept_reply; }};
    const HttpReply reply =
        TRY(read_http_reply(*stream_, request["method"].text(), timeout_, max_kept_reply, receiver));
    if (size > max_kept_reply || lower(reply.headers.get("connection").value_or("")) == "close")
      stream_.reset();
    return Json::object({{"status", reply.status},
                         {"sunk", reply.headers.count("cofferdam-sink") > 0},
                         {"note", reply.headers.get("cofferdam-refusal").value_or("")}});
  }

  /// Once the broker has closed its end too, it has dealt with the connection.
  Result<Json> hang_up() {
    stream_->finish_writing();
    std::ignore = stream_->read(timeout_);
    stream_.reset();
    return Json::object({{"note", "closed"}});
  }

  const Json& order_;
  const Result<TlsContext>& tls_;
  Millis timeout_;
  std::optional<Stream> stream_;
};

}  // namespace

Json RouteOrder::to_json() const {
  Json listed = Json::array();
  for (const RawRequest& request : requests) {
    listed.push(Json::object({{"method", request.method}, {"bytes", request.bytes()}}));
  }
  return Json::object({{"listener", listener.text()},
                       {"tls_name", tls_name},
                       {"timeout", timeout.count()},
                       {"requests", listed}});
}

RouteReply RouteReply::from_json(const Json& json) {
  return {static_cast<int>(json["status"].to_int().value_or(0)), json["sunk"].is_true(), json["note"].text()};
}

Json send_route_orders(const Json& orders) {
  const std::vector<Json>& listed = orders.items();
  const bool any_tls = std::any_of(listed.begin(), listed.end(),
                                   [](const Json& order) { return !order["tls_name"].text().empty(); });
  // The other end is our own broker, and reading the bundle that vouches for it would take longer than all
  // else.
  const Result<TlsContext> tls =
      any_tls ? TlsContext::client({.system = false, .anybody = true}) : TlsContext();
  Json replies = Json::array();
  replies.items().resize(listed.size(), Json::array());
  side_by_side(listed.size(), listeners_at_once, [&](std::size_t index) {
    RouteLine line(listed[index], tls);
    for (const Json& request : listed[index]["requests"].items())
      replies.items()[index].push(line.send(request));
  });
  return replies;
}

}  // namespace cofferdam::gate
