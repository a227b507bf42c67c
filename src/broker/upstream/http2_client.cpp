// An HTTP/2 connection to an upstream. It stays in the pool while it works, as it takes many requests at
// once.
#include "broker/http/http2.hpp"
#include "broker/upstream/upstreams.hpp"

namespace cofferdam::broker {
namespace {

class Http2Client final : public Http2Connection, public Upstream {
 public:
  Http2Client(Hub& hub, const Target& target, std::unique_ptr<Socket> socket)
      : Http2Connection(hub.loop, std::move(socket), End::server),
        hub_(hub),
        key_(target.key()),
        scheme_(policy::name_of(target.destination.scheme)),
        is_pooled_(hub.upstreams.offer(key_, *this)) {}
  ~Http2Client() override { hub_.upstreams.withdraw(key_, *this); }

  bool take(const std::shared_ptr<Stream>& stream) override {
    if (!can_open_stream()) return false;
    const Head& head = *stream->request.head;
    Lane lane{.stream = stream, .wants_no_body = head.method == "HEAD"};
    const net::HttpHeaders pseudo{{{":method", head.method},
                                   {":scheme", scheme_},
                                   {":authority", head.authority},
                                   {":path", head.target}}};
    const std::int32_t id = submit(0, lane, pseudo, head.has_body);
    if (id < 0) return false;
    lanes_.emplace(id, std::move(lane));
    stream->server = weak_from_this();
    stream->delivered = true;
    wake();
    return true;
  }

 private:
  void on_head(Lane& lane, bool ends_stream) override {
    Head head = take_head(lane, ends_stream);
    if (head.status < 200) return;
    lane.has_head = true;
    has_answered_ = true;
    if (lane.fields_size > limits::head_size) {
      return lane.stream->fail({502, "bad_response", "the upstream's headers are too long"});
    }
    if (lane.wants_no_body || head.status == 204 || head.status == 304) head.has_body = false;
    lane.stream->response.head = std::move(head);
  }

  void tend(std::int32_t id, Lane& lane) override {
    if (lane.stream->cancelled) reset(id, lane);
  }

  void on_closed(Lane& lane, bool unread) override {
    if (lane.stream->response.ended) return;
    lane.stream->stale = !lane.has_head && (unread || has_answered_);
    lane.stream->fail(
        {502, "upstream_closed", "the upstream ended the stream before its response was complete"});
  }

  [[nodiscard]] Millis idle_time() const override {
    return is_pooled_ ? limits::idle_upstream_time : Millis(0);
  }

  Hub& hub_;
  std::string key_;
  std::string scheme_;
  bool is_pooled_;
  bool has_answered_ = false;
};

}  // namespace

void start_http2_client(Hub& hub, const std::shared_ptr<Stream>& stream, const Target& target,
                        std::unique_ptr<Socket> socket) {
  if (!hub.loop.spawn<Http2Client>(hub, target, std::move(socket))->take(stream)) {
    stream->fail({502, "upstream_closed", "the request cannot be sent over HTTP/2"});
  }
}

}  // namespace cofferdam::broker
