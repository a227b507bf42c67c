#include "broker/process/process.hpp"
#include "broker/process/nss_database.hpp"

#include <malloc.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "base/ipc/messages.hpp"
#include "broker/inside/peers.hpp"
#include "broker/inside/services.hpp"
#include "broker/io/tls.hpp"
#include "broker/process/confinement.hpp"
#include "broker/process/rehearsal.hpp"
#include "broker/state/questions.hpp"
#include "broker/terms/protocol.hpp"
#include "broker/upstream/upstreams.hpp"

namespace cofferdam::broker {
namespace {

Vault vault_of(protocol::SetSecrets& order) {
  const auto take_value = [](protocol::NamedValue& entry) {
    secrets::Secret secret(entry.value);
    secrets::wipe(entry.value);
    return secret;
  };
  Vault vault;
  for (protocol::NamedValue& entry : order.credentials)
    vault.credentials.emplace(entry.name, take_value(entry));
  std::vector<secrets::Watched> watched;
  watched.reserve(order.brokered.size() + order.canaries.size() + order.found.size());
  for (protocol::NamedValue& entry : order.brokered) watched.push_back({entry.name, take_value(entry)});
  vault.watched = vault.brokered = std::make_shared<secrets::Matcher>(watched);
  for (protocol::NamedValue& entry : order.canaries) watched.push_back({entry.name, take_value(entry)});
  for (protocol::NamedValue& entry : order.found) {
    watched.push_back({entry.name, take_value(entry)});
    vault.found.insert(entry.name);
  }
  if (watched.size() > order.brokered.size()) vault.watched = std::make_shared<secrets::Matcher>(watched);
  return vault;
}

/// With no supervisor there is no ledger, and nothing more may pass.
template <class T>
T or_exit(Result<T> result) {
  if (!result) _exit(1);
  return *std::move(result);
}

/// Does what the supervisor says.
class Steward final : public Task {
 public:
  Steward(Hub& hub, const Channel& control, const Channel& reports, bool idle)
      : Task(hub.loop),
        hub_(hub),
        control_(control),
        reports_(reports),
        control_watch_(hub.loop, or_exit(duplicate(control.fd())), *this),
        reports_watch_(hub.loop, or_exit(duplicate(reports.fd())), *this),
        idle_(idle) {}
  [[nodiscard]] bool is_service() const override { return true; }

 private:
  void run() override {
    // Every task that was woken for the settling has had its turn by now.
    if (std::exchange(settling_, false)) {
      or_exit(answer(control_, Result<Journal::Ticket>(hub_.journal.hurry(*this))));
      if (hub_.stage == Stage::rehearsal) prepare_first_handshake();
    }
    // At most one message is under way on each channel.
    if (has_message(reports_watch_)) {
      or_exit(take<Done>(reports_));
      hub_.journal.acknowledge();
    }
    if (has_message(control_watch_)) {
      auto order = take<protocol::Order>(control_);
      if (!order && order.error().code != EBADMSG) _exit(1);
      const Status done =
          order ? std::visit([&](auto& kind) { return obey(kind, order->descriptors); }, order->body)
                : Failure(order.error());
      if (order && std::holds_alternative<protocol::CountArrivals>(order->body) && done) {
        or_exit(answer(control_, Result<std::uint64_t>(rehearsal_->take_arrivals())));
      } else if (!settling_) {
        or_exit(answer(control_, done));
      }
    }
  }

  /// The sandbox is still being sealed, so there is time.
  void prepare_first_handshake() {
    const auto first = std::ranges::find(hub_.listeners, policy::Scheme::https, &Listener::scheme);
    if (first != hub_.listeners.end() && hub_.tls != nullptr) hub_.tls->prepare(first->host);
  }

  static bool has_message(Watch& watch) {
    return std::exchange(watch.readable, false) && wait_readable(watch.fd(), Millis(0));
  }

  Status obey(const protocol::Serve& order, std::vector<Fd>& sockets) {
    if (sockets.size() != order.sockets.size()) return fail("each socket needs a descriptor");
    for (std::size_t index = 0; index < sockets.size(); ++index) {
      Fd& socket = sockets[index];
      std::visit(
          Overloaded{[&](const protocol::DnsSocket& dns) {
                       serve_dns_datagrams(hub_, std::move(socket), dns.address);
                     },
                     [&](const protocol::RefusalSocket& raw) {
                       watch_refusals(hub_, std::move(socket), raw.protocol);
                     },
                     [&](const Listener& listener) {
                       acceptors_.push_back(hub_.loop.spawn<Acceptor>(hub_, std::move(socket), listener));
                     }},
          order.sockets[index]);
    }
    return {};
  }

  Status obey(protocol::SetSecrets& order, std::vector<Fd>& /*descriptors*/) {
    hub_.vault = vault_of(order);
    hub_.changed();
    return {};
  }

  Status obey(const protocol::Taint& /*order*/, std::vector<Fd>& /*descriptors*/) {
    hub_.tainted = true;
    hub_.changed();
    return {};
  }

  Status obey(const protocol::Resolved& order, std::vector<Fd>& /*descriptors*/) {
    hub_.upstreams.resolver.answer(order.host, order.error
                                                   ? fail("{}", *order.error)
                                                   : Result<std::vector<std::string>>(order.addresses));
    return {};
  }

  Status obey(const protocol::Join& /*order*/, std::vector<Fd>& sockets) {
    if (sockets.size() != 2) return fail("two sockets are joined, not {}", sockets.size());
    join_sockets(hub_, std::move(sockets[0]), std::move(sockets[1]));
    return {};
  }

  Status obey(const protocol::Settle& order, std::vector<Fd>& /*descriptors*/) {
    if (order.stage) set_stage(*order.stage);
    settling_ = true;
    hub_.loop.wake_all_before(*this);
    return {};
  }

  Status obey(const protocol::Answered& order, std::vector<Fd>& /*descriptors*/) {
    return hub_.questions != nullptr ? hub_.questions->answer(order) : fail("this broker asks nothing");
  }

  Status obey(const protocol::Rehearse& order, std::vector<Fd>& /*descriptors*/) {
    TRY(leave_idleness());
    if (!rehearsal_) rehearsal_ = std::make_unique<Rehearsal>(hub_);
    return rehearsal_->set_routes(TRY(policy::parse_routes(order.routes)));
  }

  Status obey(const protocol::Visit& order, std::vector<Fd>& sockets) {
    if (!rehearsal_ || sockets.size() != 1) return fail("a visit needs a rehearsal and one socket");
    rehearsal_->serve(std::move(sockets[0]), order.listener);
    return {};
  }

  Status obey(const protocol::CountArrivals& /*order*/, std::vector<Fd>& /*descriptors*/) {
    return rehearsal_ ? Status() : fail("nothing is rehearsed");
  }

  Status obey(const protocol::ServePeers& order, std::vector<Fd>& descriptors) {
    return serve_peers(hub_, order.address, descriptors);
  }

  Status leave_idleness() {
    if (idle_) TRY(confine_broker());
    idle_ = false;
    return {};
  }

  Status obey(const protocol::SetRoutes& order, std::vector<Fd>& /*descriptors*/) {
    if (order.routes) {
      TRY(leave_idleness());
      std::optional<std::vector<policy::Route>> approved;
      if (order.approved) approved = TRY(policy::parse_routes(*order.approved));
      hub_.table = std::make_shared<policy::RouteTable>(
          TRY(policy::RouteTable::make(TRY(policy::parse_routes(*order.routes)), approved)));
    }
    hub_.listeners.assign(order.listeners.begin(), order.listeners.end());
    for (const Listener& listener : hub_.listeners) {
      for (const auto& acceptor : acceptors_) {
        if (acceptor->listener.address == listener.address && acceptor->listener.port == listener.port)
          acceptor->listener = listener;
      }
    }
    hub_.changed();
    return {};
  }

  void set_stage(Stage stage) {
    // A probe that was late must not reach a real upstream.
    if (hub_.stage == Stage::rehearsal) {
      for (const auto& acceptor : acceptors_) acceptor->discard_waiting();
      hub_.loop.drop_connections();
    }
    hub_.stage = stage;
    hub_.journal.set_rehearsing(stage == Stage::rehearsal);
  }

  Hub& hub_;
  const Channel& control_;
  const Channel& reports_;
  Watch control_watch_;
  Watch reports_watch_;
  std::vector<std::shared_ptr<Acceptor>> acceptors_;
  std::unique_ptr<Rehearsal> rehearsal_;
  bool idle_;  ///< It has never had a route, and has loaded no library.
  bool settling_ = false;
};

void tune_broker_process() {
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // A transfer frees and takes a window's worth at each step. By default each would be a system call.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

Result<std::optional<protocol::Authority>> describe_authority(const Tls* tls) {
  if (tls == nullptr) return std::nullopt;
  const net::CertificateAuthority& authority = tls->authority();
  return protocol::Authority{authority.certificate_pem(), authority.hashed_name(),
                             TRY(make_java_truststore(authority)), TRY(make_nss_database(authority))};
}

/// Returns only if the broker cannot start.
Status serve_as_broker(const Options& options, const Channel& control, const Channel& reports) {
  tune_broker_process();
  Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) return fail_errno("cannot make the broker's event loop");
  const bool idle = options.routes.empty() && !options.open_door;
  TRY(idle ? confine_idle_broker() : confine_broker());
  const auto tls = options.needs_authority() ? TRY(Tls::make(options.upstream_ca)) : nullptr;
  const auto table = std::make_shared<policy::RouteTable>(
      TRY(policy::RouteTable::make(options.routes, options.approved_routes)));
  const auto authority = describe_authority(tls.get());
  if (!authority) return Failure(authority.error());

  Loop loop(std::move(epoll), options.clock_speed);
  const auto journal =
      loop.spawn<Journal>(loop, [&](const protocol::Batch& batch) { or_exit(post(reports, batch)); });
  Resolver resolver(loop, [&](const std::string& host) { or_exit(post(reports, protocol::Resolve{host})); });
  Upstreams upstreams(options, resolver);
  Hub hub{.loop = loop, .journal = *journal, .upstreams = upstreams, .tls = tls.get(), .table = table};
  Questions questions([&](const protocol::Ask& question) { or_exit(post(reports, question)); });
  hub.open_door = options.open_door;
  hub.questions = options.asks ? &questions : nullptr;
  hub.token_limit = options.token_limit;
  loop.spawn<Steward>(hub, control, reports, idle);
  or_exit(answer(control, authority));
  for (;;) loop.turn();
}

}  // namespace

void run_broker(const Options& options, const Channel& control, const Channel& reports) {
  // No exception may unwind into the supervisor's frames, which the fork left on the stack.
  try {
    (void)control.reply(Failure(serve_as_broker(options, control, reports).error()));
  } catch (const std::exception&) {
    _exit(2);
  }
  _exit(1);
}

bool has_https_route(const std::vector<policy::Route>& routes) {
  return std::ranges::any_of(
      routes, [](const policy::Route& route) { return route.scheme == policy::Scheme::https; });
}

bool Options::needs_authority() const {
  return may_be_widened || has_https_route(routes);
}

}  // namespace cofferdam::broker
