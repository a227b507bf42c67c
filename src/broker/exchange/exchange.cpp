#include "broker/exchange/exchange.hpp"

#include <algorithm>

#include "base/text/text.hpp"
#include "broker/exchange/meter.hpp"
#include "broker/exchange/petition.hpp"
#include "broker/inspect/account.hpp"
#include "broker/inspect/credential.hpp"
#include "broker/inspect/filter.hpp"
#include "broker/inspect/judge.hpp"
#include "broker/inspect/learning.hpp"
#include "broker/inspect/response.hpp"
#include "broker/io/socket.hpp"
#include "broker/terms/limits.hpp"
#include "broker/upstream/upstreams.hpp"

namespace cofferdam::broker {
namespace {

class Exchange final : public Task {
 public:
  Exchange(Hub& hub, std::shared_ptr<Stream> stream, const Entrance& entrance)
      : Task(hub.loop),
        hub_(hub),
        front_(std::move(stream)),
        account_(hub, *front_->request.head, request_, verdict_),
        petition_(hub, request_, account_),
        response_(hub.vault, [this](const secrets::Match& match) { account_.note_scrubbed(match); }),
        place_(hub.exchanges),
        held_share_(hub.held_bytes, 0),
        generation_(hub.generation) {
    auto normal = normalise(*std::move(front_->request.head), entrance, request_);
    if (normal) recall_for(hub, request_);
    if (!normal) verdict_.refusal = std::move(normal).error();
    if (hub.exchanges > limits::exchanges) {
      verdict_.refusal = Refusal{503, "too_many_requests",
                                 fmt::format("more than {} requests are under way", limits::exchanges)};
    }
    is_judged_ = !verdict_.refusal;
  }

 private:
  enum class Phase : std::uint8_t {
    judging,    ///< Holding as much of the body as the rules need.
    gathering,  ///< Allowed, and holding a body that is searched or signed whole.
    admitted,   ///< Waiting for the ledger, if need be.
    forwarding,
    refusing,  ///< Waiting for the ledger.
    draining,  ///< Refused. The rest of the body is only searched.
  };

  void run() override {
    const Judged<void> outcome = phase_ < Phase::refusing ? advance() : Judged<void>();
    if (!outcome) refuse(outcome.error());
    if (phase_ == Phase::refusing && may_deliver_refusal()) deliver_refusal();
    if (phase_ >= Phase::refusing) drain();
    if (!finished() && (front_->cancelled || hub_.stage == Stage::ended)) conclude();
  }

  Judged<void> advance() {
    if (front_->malformed) return std::unexpected(*front_->malformed);
    Judged<void> step;
    if (std::exchange(generation_, hub_.generation) != hub_.generation) step = reconsider();
    if (step && phase_ == Phase::judging) step = judge_request();
    if (step && phase_ == Phase::gathering) step = gather();
    if (!step || front_->cancelled || !hub_.journal.is_written(ticket_)) return step;
    if (phase_ == Phase::admitted) dispatch(false);
    if (phase_ == Phase::forwarding) step = forward_request();
    if (step && phase_ == Phase::forwarding) step = forward_response();
    return step;
  }

  void invite_body() {
    if (request_.has_body && !std::exchange(front_->invited, true)) broker::wake(front_->client);
  }

  /// Moves what has come of the body into `held_`.
  Judged<void> hold() {
    held_ += front_->request.data;
    release(front_->request.data);
    front_->request.push_back(false, front_->client);
    held_share_.set(held_.size());
    if (held_.size() > hub_.loop.window() && hub_.held_bytes > limits::judged_bodies) {
      return refused(503, "too_many_bodies", "too many large bodies are being judged at once; try again");
    }
    return {};
  }

  /// An upgrade has no body, though its stream goes on.
  [[nodiscard]] bool has_whole_body() const { return front_->request.ended || !request_.has_body; }

  Judged<void> await_body() {
    if (!has_timer()) set_timer(limits::held_body_time);
    if (!timer_passed()) return {};
    return refused(408, "too_slow",
                   fmt::format("the body took more than {}", format_duration(limits::held_body_time)));
  }

  Judged<void> judge_request() {
    if (!is_judged_) return std::unexpected(*verdict_.refusal);
    if (auto held = hold(); !held) return held;
    table_ = petition_.routes();
    judged_tainted_ = hub_.tainted;
    verdict_ = judge(*table_, request_, {held_, has_whole_body()}, judged_tainted_);
    if (verdict_.refusal) return plead();
    if (verdict_.route == nullptr) {
      invite_body();
      return await_body();
    }
    if (auto cleared = account_.clear_head(verdict_.route); !cleared) return cleared;
    if (auto usable = check_credential(); !usable) return usable;
    if (verdict_.mended_body) replace_body(*std::exchange(verdict_.mended_body, std::nullopt));
    phase_ = Phase::gathering;
    clear_timer();
    invite_body();
    return {};
  }

  Judged<void> plead() {
    if (front_->cancelled || timer_passed() || !petition_.has_grounds(*verdict_.refusal, held_.size()))
      return std::unexpected(*verdict_.refusal);
    invite_body();
    if (!has_whole_body()) return await_body();
    clear_timer();
    return petition_.pursue(verdict_, held_, *this);
  }

  void replace_body(std::string decoded) {
    held_ = std::move(decoded);
    if (request_.length) request_.length = held_.size();
    std::erase_if(request_.headers.fields,
                  [](const auto& field) { return is_header(field.first, "content-encoding"); });
  }

  [[nodiscard]] Judged<void> check_credential() const {
    if (auto passable = check_proxy_secret(hub_, request_.destination); !passable) return passable;
    const std::string& name = verdict_.route->secret;
    if (name.empty() || hub_.vault.credentials.contains(name)) return {};
    return refused(403, "secret_revoked",
                   fmt::format("the secret `{}` was revoked; give it a new value to use it again", name));
  }

  Judged<void> gather() {
    if (auto held = hold(); !held) return held;
    if (held_.size() > limits::judged_body) {
      return refused(
          413, "body_too_large",
          fmt::format("a body that is signed may be at most {}", format_size(limits::judged_body)));
    }
    if (has_whole_body()) return admit();
    if (signs_body(request_, *verdict_.route)) return await_body();
    // A short body that is refused for a secret then reaches the upstream not even in part.
    const bool is_short = request_.length.value_or(UINT64_MAX) <= hub_.loop.window();
    if (!is_short || timer_passed()) return admit();
    if (!has_timer()) set_timer(limits::short_body_time);
    return {};
  }

  Judged<void> admit() {
    clear_timer();
    const policy::Route& route = *verdict_.route;
    Request outgoing = request_;
    if (auto removed = remove_client_credentials(outgoing, route); !removed) return removed;
    if (auto searched = search(held_); !searched) return searched;
    if (!hub_.vault.brokered->empty()) limit_response_codings(outgoing.headers, !route.secret.empty());
    auto meter = Meter::admit(hub_, request_, route);
    if (!meter) return std::unexpected(meter.error());
    meter_ = *std::move(meter);
    if (meter_) {
      if (outgoing.headers.count("accept-encoding") > 0) outgoing.headers.set("Accept-Encoding", "identity");
      if (auto within = meter_->see_request(held_); !within) return within;
    }
    ready_for_learning(outgoing, verdict_);
    std::uint64_t size = request_.method.size() + request_.target.path.size() + request_.target.query.size();
    for (const auto& [name, value] : outgoing.headers.fields) size += name.size() + value.size();

    if (!route.secret.empty()) {
      const std::string_view secret = hub_.vault.credentials.find(route.secret)->second.reveal();
      if (auto added = add_credential(outgoing, route.auth, secret, held_, now()); !added) return added;
    }
    usage_ = hub_.usage_of(route);
    if (usage_ != nullptr) {
      const std::uint64_t body = std::max<std::uint64_t>(request_.length.value_or(0), held_.size());
      auto counted = usage_->admit(route, size + std::min(body, UINT64_MAX - size), hub_.loop.now());
      if (counted) counted = usage_->send(route, size + held_.size());
      if (!counted) return counted;
    }
    back_ = std::make_shared<Stream>();
    back_->request.head = Head{.method = request_.method,
                               .target = request_.target.text(),
                               .authority = request_.destination.authority(),
                               .headers = std::move(outgoing.headers),
                               .length = request_.length,
                               .has_body = request_.has_body,
                               .upgrade = request_.websocket};
    back_->request.add(held_);
    held_share_.set(back_->request.data.size());
    phase_ = Phase::admitted;

    const bool must_wait = verdict_.writes && !route.secret.empty();
    if (must_wait) account_.note_allowed();
    if (must_wait || hub_.journal.is_crowded()) ticket_ = hub_.journal.commit(*this);
    return {};
  }

  /// Passes the next part of the body through the search for secrets. It is the last if the request has
  /// ended.
  Judged<void> search(std::string& data) {
    if (!request_.has_body && !request_.websocket) return {};
    if (!leak_filter_) {
      const bool is_model = verdict_.route != nullptr && verdict_.route->model && phase_ < Phase::refusing;
      const auto coding =
          request_.websocket ? std::nullopt : content_coding(request_.headers).value_or(std::nullopt);
      const auto make = [&] {
        return make_leak_filter(hub_.vault, coding, is_model, [this, is_model](const secrets::Match& match) {
          is_model ? account_.note_seen_by_model(match) : account_.note_blocked(match);
          hub_.journal.commit(*this);
        });
      };
      leak_filter_ = request_.websocket ? make_frame_filter(make) : make();
      if (front_->is_http2) leak_filter_ = follow_grpc_messages(request_.headers, std::move(leak_filter_));
    }
    auto passed = leak_filter_->pass(data, front_->request.ended);
    if (!passed) data.clear();
    return passed;
  }

  void dispatch(bool fresh) {
    phase_ = Phase::forwarding;
    back_->client = weak_from_this();
    hub_.upstreams.send(hub_, back_,
                        {request_.destination, front_->is_http2, verdict_.route->private_addresses}, fresh);
  }

  Judged<void> forward_request() {
    Flow& from = front_->request;
    Flow& to = back_->request;
    if (to.data.empty()) held_share_.set(0);
    if (!to.ended && (!from.data.empty() || from.ended) && to.has_room()) {
      std::string data = std::exchange(from.data, {});
      Judged<void> passed = search(data);
      if (passed && meter_) passed = meter_->see_request(data);
      if (passed && from.ended) passed = forward_trailers();
      if (passed && usage_ != nullptr) passed = usage_->send(*verdict_.route, data.size());
      if (!passed) return passed;
      to.add(data);
      to.ended = from.ended;
      broker::wake(back_->server);
    }
    from.push_back(!to.ended && !to.has_room(), front_->client);
    return {};
  }

  /// Trailers come too late to be judged, so only checksums pass, which is what clients use them for.
  Judged<void> forward_trailers() {
    for (auto& [name, value] : front_->request.trailers.fields) {
      if (const auto match = hub_.vault.watched->find(name + '\0' + value)) {
        account_.note_blocked(*match);
        return std::unexpected(leak_refusal(*match));
      }
      const std::string folded = lower(name);
      if (!folded.contains("checksum") && !folded.contains("digest") && !folded.contains("md5")) continue;
      if (auto counted =
              usage_ != nullptr ? usage_->send(*verdict_.route, name.size() + value.size()) : Judged<void>();
          !counted)
        return counted;
      back_->request.trailers.fields.emplace_back(std::move(name), std::move(value));
    }
    return {};
  }

  Judged<void> forward_response() {
    Flow& from = back_->response;
    Flow& to = front_->response;
    if (from.head && !responding_) {
      account_.note_outcome(from.head->status, true);
      ticket_ = hub_.read_from(*verdict_.route, *this);
      if (!hub_.journal.is_written(ticket_)) return {};
      const ResponsePipe::Terms terms{
          .has_credential = !verdict_.route->secret.empty(),
          .takes_codings = request_.headers.get("accept-encoding").value_or("identity") != "identity",
          .is_http2 = front_->is_http2};
      if (auto begun = response_.begin(from, to, terms); !begun) return begun;
      if (meter_) meter_->see_head(*to.head);
      learn_from_head(hub_, request_, verdict_, *to.head);
      response_.read_with(make_learning_filter(hub_, request_, verdict_));
      responding_ = true;
      broker::wake(front_->client);
    }
    const auto moved = responding_ ? response_.move(from, to, hub_.loop.window()) : false;
    if (!moved) return std::unexpected(moved.error());
    if (*moved && meter_) meter_->see_response(to.data);
    if (to.ended) {
      conclude();
      return {};
    }
    if (*moved) broker::wake(front_->client);
    if (*moved && to.data.empty()) wake();
    from.push_back(!to.has_room(), back_->server);
    const bool has_more = responding_ && !(from.data.empty() && to.data.empty());
    return back_->failure && !has_more ? recover() : Judged<void>();
  }

  /// A request is sent once more only if that can do no harm, and there is no body that has gone already.
  Judged<void> recover() {
    if (!back_->stale || verdict_.writes || request_.has_body || std::exchange(retried_, true))
      return std::unexpected(*back_->failure);
    back_->failure.reset();
    back_->stale = false;
    dispatch(true);
    return {};
  }

  /// Authority shrinks for what is under way too. Taint closes only what can still send.
  Judged<void> reconsider() {
    if (verdict_.route == nullptr) return {};
    if (auto usable = check_credential(); !usable) return usable;
    const policy::Route& route = *verdict_.route;
    const bool has_sent_all = back_ && back_->delivered && back_->request.ended;
    const bool tainted = has_sent_all ? judged_tainted_ : hub_.tainted;
    if (route.untainted && tainted)
      return refused(403, "tainted", "the route closed when the run read untrusted content");
    const std::shared_ptr<const policy::RouteTable> table = petition_.routes();
    if (table_ == table) return {};
    const Verdict again = judge(*table, request_, {{}, !request_.has_body}, tainted);
    if (again.refusal) return std::unexpected(*again.refusal);
    // A body that must be judged is gone or going by now, so such a request goes on only under the same
    // routes.
    const bool holds =
        again.route != nullptr
            ? again.route->secret == route.secret && again.route->model == route.model
            : std::ranges::equal(table_->serving(request_.destination), table->serving(request_.destination),
                                 {}, &policy::Route::written, &policy::Route::written);
    if (!holds) return refused(403, "route_changed", "the route was changed while the request was under way");
    if (again.route != nullptr) {
      verdict_.route = again.route;
      table_ = table;
      if (usage_ != nullptr) usage_ = hub_.usage_of(*again.route);
    }
    return {};
  }

  void refuse(Refusal refusal) {
    phase_ = Phase::refusing;
    if (back_) {
      back_->cancel();
      const bool failed = !refusal.is_denial();
      account_.note_outcome(failed ? refusal.status : 0, back_->delivered, failed ? &refusal : nullptr);
    }
    // That a secret was on its way matters more than why else the request was refused.
    if (auto cleared = account_.clear_head(nullptr); !cleared) refusal = std::move(cleared).error();
    searches_rest_ = !leak_filter_ && !request_.websocket && !hub_.vault.watched->empty();
    if (refusal.is_denial()) {
      account_.note_denied(refusal);
      if (hub_.is_door_open() && (refusal.code == "no_route" || refusal.code == "not_allowed"))
        refusal.reason += "; the user can grant it now, with `cofferdam allow` outside the sandbox";
      drain();
      ticket_ = hub_.journal.commit(*this);
    }
    verdict_.refusal = std::move(refusal);
    set_timer(limits::held_body_time);
  }

  /// A client goes on sending after a status of success, as git's refusals have, and reads only when it is
  /// done.
  [[nodiscard]] bool may_deliver_refusal() const {
    return hub_.journal.is_written(ticket_) &&
           (verdict_.refusal->status != 200 || front_->request.ended || timer_passed());
  }

  void deliver_refusal() {
    phase_ = Phase::draining;
    if (responding_) {
      front_->fail(*verdict_.refusal);
    } else {
      answer(*front_, *verdict_.refusal);
    }
  }

  void drain() {
    held_ += front_->request.data;
    if (searches_rest_) searches_rest_ = search(held_).has_value() && !front_->request.ended;
    release(held_);
    release(front_->request.data);
    held_share_.set(0);
    front_->request.push_back(false, front_->client);
    if (phase_ == Phase::draining && (!searches_rest_ || timer_passed())) conclude();
  }

  void conclude() {
    if (back_) {
      account_.note_outcome(0, back_->delivered);
      if (meter_) meter_->close(back_->delivered, back_->response.is_drained());
      back_->cancel();
    }
    front_->leave();
    finish();
  }

  Hub& hub_;
  std::shared_ptr<Stream> front_;
  std::shared_ptr<Stream> back_;
  Request request_;
  std::shared_ptr<const policy::RouteTable> table_;  ///< Keeps the verdict's route alive.
  Verdict verdict_;
  Account account_;
  Petition petition_;
  ResponsePipe response_;
  std::unique_ptr<Meter> meter_;
  std::unique_ptr<Filter> leak_filter_;
  RouteUsage* usage_ = nullptr;
  std::string held_;
  Share place_;
  Share held_share_;
  std::uint64_t generation_;
  Journal::Ticket ticket_ = 0;
  Phase phase_ = Phase::judging;
  bool is_judged_ = false;  ///< It is well formed, so the routes decide.
  bool judged_tainted_ = false;
  bool responding_ = false;
  bool retried_ = false;
  bool searches_rest_ = false;
};

}  // namespace

void start_exchange(Hub& hub, std::shared_ptr<Stream> stream, const Entrance& entrance) {
  Stream& served = *stream;
  served.server = hub.loop.spawn<Exchange>(hub, std::move(stream), entrance);
}

}  // namespace cofferdam::broker
