#include "broker/http/relay.hpp"

#include "broker/terms/limits.hpp"

namespace cofferdam::broker {
namespace {

class Relay final : public Task {
 public:
  Relay(Loop& loop, std::unique_ptr<Socket> socket, std::shared_ptr<Stream> stream, End end, Share share)
      : Task(loop),
        socket_(std::move(socket)),
        stream_(std::move(stream)),
        is_client_(end == End::client),
        share_(std::move(share)) {
    socket_->hand_to(*this);
  }

 private:
  void run() override {
    Flow& inward = is_client_ ? stream_->request : stream_->response;
    Flow& outward = is_client_ ? stream_->response : stream_->request;
    const std::weak_ptr<Task>& other = is_client_ ? stream_->server : stream_->client;
    const bool is_abandoned = stream_->cancelled || stream_->failure;

    if (!inward.ended && inward.has_room()) {
      socket_->receive();
      const bool has_news = !socket_->input.empty() || socket_->input_ended();
      inward.add(socket_->input);
      inward.ended = socket_->input_ended();
      if (has_news) broker::wake(other);
    }
    if (!outward.data.empty() && !is_abandoned) {
      socket_->write(outward.data);
      release(outward.data);
      broker::wake(other);
    }
    outward.ended ? socket_->end_output() : socket_->flush();
    outward.push_back(socket_->backlog() > 0, other);

    const bool has_sent_all = outward.ended && socket_->backlog() == 0;
    // With nobody at the other end, a peer that does not close is not waited for.
    if (other.expired() && has_sent_all && !has_timer()) set_timer(limits::linger_time);
    if (is_abandoned || timer_passed() || (inward.ended && has_sent_all)) {
      finish();
    } else if (socket_->broken() && inward.ended) {
      is_client_ ? stream_->cancel()
                 : stream_->fail({502, "upstream_closed", "the upstream closed the connection"});
      finish();
    }
  }

  std::unique_ptr<Socket> socket_;
  std::shared_ptr<Stream> stream_;
  bool is_client_;
  Share share_;
};

}  // namespace

void start_relay(Loop& loop, std::unique_ptr<Socket> socket, std::shared_ptr<Stream> stream, End end,
                 Share share) {
  std::weak_ptr<Task>& place = end == End::client ? stream->client : stream->server;
  place = loop.spawn<Relay>(loop, std::move(socket), std::move(stream), end, std::move(share));
}

}  // namespace cofferdam::broker
