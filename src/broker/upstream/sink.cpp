// What stands in for every upstream while the gate tries the routes.
#include "broker/upstream/upstreams.hpp"
#include "ledger/events/network.hpp"

namespace cofferdam::broker {
namespace {

class Sink final : public Task {
 public:
  Sink(Loop& loop, std::shared_ptr<Stream> stream) : Task(loop), stream_(std::move(stream)) {}

 private:
  void run() override {
    release(stream_->request.data);
    stream_->request.push_back(false, stream_->client);
    if (!stream_->request.ended && !stream_->cancelled) return;
    stream_->response.ended = true;
    broker::wake(stream_->client);
    finish();
  }

  std::shared_ptr<Stream> stream_;
};

}  // namespace

void start_sink(Hub& hub, const std::shared_ptr<Stream>& stream, const Target& target) {
  const policy::Destination& destination = target.destination;
  events::Sink event{.scheme = std::string(policy::name_of(destination.scheme)),
                     .host = destination.host,
                     .port = destination.port};
  if (const auto& head = stream->request.head) {
    const std::size_t mark = head->target.find('?');
    event.method = head->method;
    event.path = clip(head->target.substr(0, mark));
    event.query = mark == std::string::npos ? "" : clip(head->target.substr(mark + 1));
    bool has_credential = false;
    for (const policy::Route* route : hub.table->serving(destination)) {
      has_credential |= !route->secret.empty() && head->headers.count(route->auth.header) > 0;
    }
    event.credential = has_credential;

    Head& response = stream->response.head.emplace(Head{.status = 200, .length = 0});
    response.headers.set("cofferdam-sink", "1");
    if (const auto probe = head->headers.get("x-cofferdam-probe")) {
      event.probe = clip(*probe);
      response.headers.set("x-cofferdam-probe", *probe);
    }
    stream->response.ended = true;
    wake(stream->client);
  }
  hub.journal.note(event);
  ++hub.sunk;
  stream->server = hub.loop.spawn<Sink>(hub.loop, stream);
}

}  // namespace cofferdam::broker
