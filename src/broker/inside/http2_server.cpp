// A client's HTTP/2 connection.
#include "base/text/text.hpp"
#include "broker/exchange/exchange.hpp"
#include "broker/http/http2.hpp"
#include "broker/inside/clients.hpp"

namespace cofferdam::broker {
namespace {

class Http2Server final : public Http2Connection {
 public:
  Http2Server(Hub& hub, Client client)
      : Http2Connection(hub.loop, std::move(client.socket), End::client),
        hub_(hub),
        entrance_(std::move(client.entrance)),
        place_(std::move(client.place)) {}

 private:
  void on_head(Lane& lane, bool ends_stream) override {
    Stream& stream = *lane.stream;
    lane.has_head = true;
    lane.place.emplace(hub_.http2_streams);
    if (hub_.http2_streams > limits::all_http2_streams) {
      stream.failure =
          Refusal{503, "too_many_requests",
                  fmt::format("more than {} HTTP/2 streams are open", limits::all_http2_streams)};
      return on_abuse(stream.failure->reason);
    }
    Head& head = stream.request.head.emplace(take_head(lane, ends_stream));
    if (head.length == 0) head.has_body = false;
    if (lane.fields_size > limits::head_size) {
      stream.malformed =
          Refusal{431, "head_too_large",
                  fmt::format("the headers are longer than {}", format_size(limits::head_size))};
    }
    lane.wants_no_body = head.method == "HEAD";
    stream.is_http2 = true;
    stream.client = weak_from_this();
    start_exchange(hub_, lane.stream, entrance_);
  }

  void tend(std::int32_t id, Lane& lane) override {
    const Flow& response = lane.stream->response;
    if (lane.stream->failure) return reset(id, lane);
    if (!response.head || lane.is_sending) return;
    // gRPC tells a response that is only a head from one whose body is empty.
    const bool has_body = response.head->has_body && !lane.wants_no_body;
    if (submit(id, lane, {{{":status", std::to_string(response.head->status)}}}, has_body) < 0)
      reset(id, lane);
  }

  void on_closed(Lane& lane, bool /*unread*/) override { lane.stream->cancel(); }

  void on_abuse(std::string_view reason) override {
    const Listener& listener = entrance_.listener;
    hub_.note_refused(entrance_.server_name.empty() ? "tcp" : "tls", {listener.address, listener.port},
                      listener.host, reason);
  }

  [[nodiscard]] Millis idle_time() const override { return limits::idle_client_time; }

  Hub& hub_;
  Entrance entrance_;
  Share place_;
};

}  // namespace

void serve_http2(Hub& hub, Client client) {
  hub.loop.spawn<Http2Server>(hub, std::move(client));
}

}  // namespace cofferdam::broker
