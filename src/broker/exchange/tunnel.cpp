// Raw TCP routes.
#include "broker/exchange/exchange.hpp"
#include "broker/upstream/upstreams.hpp"
#include "ledger/events/network.hpp"

namespace cofferdam::broker {
namespace {

class Tunnel final : public Task {
 public:
  Tunnel(Hub& hub, std::shared_ptr<Stream> stream, const Listener& listener)
      : Task(hub.loop),
        hub_(hub),
        front_(std::move(stream)),
        address_(listener.address),
        destination_{policy::Scheme::tcp, listener.host, listener.port} {}

 private:
  void run() override {
    if (const Judged<void> outcome = refusal_ ? Judged<void>() : advance(); !outcome) {
      refusal_ = outcome.error();
      if (back_) back_->cancel();
      events::Connection event =
          describe(refusal_->is_denial() ? events::Decision::deny : events::Decision::allow);
      (refusal_->is_denial() ? event.reason : event.error) = refusal_->reason;
      hub_.journal.note(event);
      ticket_ = hub_.journal.commit(*this);
    }
    if (!hub_.journal.is_written(ticket_)) return;
    if (refusal_) front_->fail(*refusal_);
    const bool is_over = back_ && back_->request.ended && front_->response.ended;
    if (front_->cancelled && back_ && !is_over) back_->cancel();
    if (refusal_ || front_->cancelled || is_over) finish();
  }

  [[nodiscard]] events::Connection describe(events::Decision decision) const {
    return {.protocol = "tcp",
            .address = address_,
            .port = destination_.port,
            .host = destination_.host,
            .decision = decision};
  }

  Judged<void> advance() {
    if (route_ == nullptr || generation_ != hub_.generation) {
      if (auto allowed = admit(); !allowed) return allowed;
    }
    if (!hub_.journal.is_written(ticket_)) return {};
    if (!back_) {
      back_ = std::make_shared<Stream>();
      back_->client = weak_from_this();
      hub_.upstreams.send(hub_, back_, {destination_, false, route_->private_addresses}, true);
    }
    if (RouteUsage* usage = hub_.usage_of(*route_); usage != nullptr && back_->request.is_open()) {
      if (auto counted = usage->send(*route_, front_->request.data.size()); !counted) return counted;
    }
    carry(front_->request, front_->client, back_->request, back_->server);
    if (!back_->response.data.empty()) ticket_ = hub_.read_from(*route_, *this);
    if (hub_.journal.is_written(ticket_))
      carry(back_->response, back_->server, front_->response, front_->client);
    if (back_->failure && back_->response.data.empty() && front_->response.data.empty())
      return std::unexpected(*back_->failure);
    return {};
  }

  Judged<void> admit() {
    const bool is_new = route_ == nullptr;
    generation_ = hub_.generation;
    table_ = hub_.table;
    route_ = table_->decide(destination_, policy::route_call::connect, {Json::object()}, hub_.tainted).route;
    if (route_ == nullptr) {
      const bool is_routed = !table_->serving(destination_).empty();
      return refused(403, "no_route",
                     is_routed ? "the route closed when the run was tainted" : "the route was removed");
    }
    if (auto passable = check_proxy_secret(hub_, destination_); !passable || !is_new) return passable;
    if (RouteUsage* usage = hub_.usage_of(*route_)) {
      if (auto counted = usage->admit(*route_, 0, hub_.loop.now()); !counted) return counted;
    }
    hub_.journal.note(describe(events::Decision::allow));
    hub_.journal.note(events::RouteUninspected{destination_.host, destination_.port});
    ticket_ = hub_.journal.commit(*this);
    return {};
  }

  static void carry(Flow& from, const std::weak_ptr<Task>& writer, Flow& to,
                    const std::weak_ptr<Task>& reader) {
    if ((!from.data.empty() || from.ended != to.ended) && to.has_room()) {
      to.add(from.data);
      to.ended = from.ended;
      broker::wake(reader);
    }
    from.push_back(!to.has_room(), writer);
  }

  Hub& hub_;
  std::shared_ptr<Stream> front_;
  std::shared_ptr<Stream> back_;
  std::string address_;
  policy::Destination destination_;
  std::shared_ptr<const policy::RouteTable> table_;
  const policy::Route* route_ = nullptr;
  std::optional<Refusal> refusal_;
  std::uint64_t generation_ = 0;
  Journal::Ticket ticket_ = 0;
};

}  // namespace

void start_tunnel(Hub& hub, std::shared_ptr<Stream> stream, const Listener& listener) {
  Stream& served = *stream;
  served.server = hub.loop.spawn<Tunnel>(hub, std::move(stream), listener);
}

}  // namespace cofferdam::broker
