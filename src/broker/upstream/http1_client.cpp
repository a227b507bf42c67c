// An HTTP/1.1 connection to an upstream: one request at a time, and in the pool between them.
#include "broker/http/http1.hpp"
#include "broker/http/relay.hpp"
#include "broker/terms/limits.hpp"
#include "broker/upstream/upstreams.hpp"

namespace cofferdam::broker {
namespace {

class Http1Client final : public Task, public Upstream {
 public:
  Http1Client(Hub& hub, const Target& target, std::unique_ptr<Socket> socket, std::optional<ViaProxy> proxy)
      : Task(hub.loop), hub_(hub), key_(target.key()), socket_(std::move(socket)), proxy_(std::move(proxy)) {
    socket_->hand_to(*this);
  }
  ~Http1Client() override { hub_.upstreams.withdraw(key_, *this); }

  bool take(const std::shared_ptr<Stream>& stream) override {
    // A request that cannot be sent twice is worth a system call to learn of a close that is on its way in.
    const Head& head = *stream->request.head;
    const bool can_repeat = policy::is_reading_method(head.method) && !head.has_body && !head.upgrade;
    if (finished() || (!can_repeat && !socket_->is_quiet())) return false;
    hub_.upstreams.withdraw(key_, *this);
    is_reused_ = true;
    serve(stream);
    return true;
  }

  void serve(const std::shared_ptr<Stream>& stream) {
    stream_ = stream;
    stream->server = weak_from_this();
    writer_ = {};
    has_heard_ = false;
    expect_reply();
    clear_timer();
    wake();
  }

 private:
  void expect_reply() {
    const bool is_head = stream_->request.head->method == "HEAD";
    parser_.emplace(is_head ? net::HttpParser::Kind::reply_without_body : net::HttpParser::Kind::reply,
                    limits::head_size);
  }

  void run() override {
    if (!stream_) return idle();
    if (stream_->cancelled) return finish();
    write_request();
    const Status read = read_response();
    if (!read) {
      stream_->stale = is_reused_ && !has_heard_;
      stream_->fail({502, has_heard_ ? "bad_response" : "upstream_closed",
                     "the upstream failed: " + read.error().message});
      finish();
    } else if (stream_->response.head && parser_->message().status == 101) {
      start_relay(hub_.loop, std::move(socket_), stream_, End::server);
      finish();
    } else if (stream_->response.ended) {
      end_turn();
    }
  }

  void idle() {
    socket_->receive();
    if (!socket_->input.empty() || socket_->input_ended() || timer_passed()) finish();
  }

  void write_request() {
    Flow& request = stream_->request;
    if (!writer_.began()) {
      const Head& head = *request.head;
      std::string line = head.method + ' ';
      if (proxy_) line.append("http://").append(head.authority);
      line.append(head.target).append(" HTTP/1.1\r\nHost: ").append(head.authority).append("\r\n");
      if (proxy_) line += proxy_->header_lines;
      writer_.write_head(*socket_, std::move(line), head, head.has_body && !head.length,
                         head.upgrade ? upgrade_lines : "");
      stream_->delivered = true;
    }
    // What a client sends after asking for an upgrade waits until the upstream has agreed to it.
    if (request.head->upgrade) return socket_->flush();
    writer_.write_body(*socket_, request);
    socket_->flush();
    request.push_back(socket_->backlog() > 0 || socket_->broken(), stream_->client);
  }

  Status read_response() {
    Flow& response = stream_->response;
    if (!response.has_room()) return {};
    socket_->receive();
    has_heard_ |= !socket_->input.empty();
    while (!response.head && !socket_->input.empty()) {
      TRY(parser_->feed(socket_->input));
      net::ParsedHttp& message = parser_->message();
      if (!message.head_complete) break;
      if (message.status < 100 || message.status > 599) return fail("its status is {}", message.status);
      if (message.status < 200 && message.status != 101) {
        expect_reply();
        continue;
      }
      Head head = take_response_head(message);
      if (head.status == 101 && !(head.upgrade && stream_->request.head->upgrade))
        return fail("it switched protocols unasked");
      response.head = std::move(head);
      broker::wake(stream_->client);
      if (message.status == 101) return {};
    }
    if (response.head) TRY(parser_->feed(socket_->input));
    if (socket_->input.empty()) release(socket_->input);
    const bool is_cut = socket_->input_ended() && !parser_->message().complete;
    const Status ending = !is_cut                    ? Status()
                          : socket_->fault().empty() ? parser_->feed_end()
                                                     : fail("{}", socket_->fault());
    if (response.head && take_body(parser_->message(), response)) broker::wake(stream_->client);
    return ending;
  }

  void end_turn() {
    const bool is_clean = parser_->message().keep_alive && writer_.ended() && socket_->backlog() == 0 &&
                          socket_->input.empty() && !socket_->input_ended() && !socket_->broken();
    stream_->server.reset();
    stream_.reset();
    parser_.reset();
    // A connection that carries the proxy's password would outlive its revocation.
    if (!is_clean || (proxy_ && !proxy_->header_lines.empty()) || !hub_.upstreams.offer(key_, *this))
      return finish();
    set_timer(limits::idle_upstream_time);
  }

  Hub& hub_;
  std::string key_;
  std::unique_ptr<Socket> socket_;
  std::optional<ViaProxy> proxy_;
  std::shared_ptr<Stream> stream_;
  std::optional<net::HttpParser> parser_;
  Http1Writer writer_;
  bool is_reused_ = false;
  bool has_heard_ = false;
};

}  // namespace

void start_http1_client(Hub& hub, const std::shared_ptr<Stream>& stream, const Target& target,
                        std::unique_ptr<Socket> socket, std::optional<ViaProxy> proxy) {
  hub.loop.spawn<Http1Client>(hub, target, std::move(socket), std::move(proxy))->serve(stream);
}

}  // namespace cofferdam::broker
