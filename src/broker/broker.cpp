#include "broker/broker.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include <linux/netlink.h>
#include <sys/socket.h>
#include "base/ipc/messages.hpp"
#include "base/os/process.hpp"
#include "broker/diversion.hpp"
#include "broker/io/tls.hpp"
#include "broker/peer_sockets.hpp"
#include "broker/process/process.hpp"
#include "broker/recheck.hpp"
#include "broker/terms/limits.hpp"
#include "broker/trust_files.hpp"
#include "broker/upstream/resolver.hpp"
#include "sandbox/native/forget.hpp"

namespace cofferdam::broker {
namespace {

constexpr Millis broker_answer_time = std::chrono::seconds(60);

[[noreturn]] void become_broker(const Options& options, const Channel& control, const Channel& reports,
                                pid_t supervisor) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != supervisor) _exit(1);
  // In a session of its own it gets none of the terminal's signals.
  setsid();
  (void)sandbox::forget_supervisor();
  prctl(PR_SET_NAME, "cofferdam-net");
  const int nothing = open("/dev/null", O_RDWR);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing, standard);
  close_other_descriptors({control.fd(), reports.fd()});
  run_broker(options, control, reports);
}

protocol::SetRoutes announcement(protocol::SetRoutes order, const std::vector<Listener>& listeners) {
  for (const Listener& listener : listeners) order.listeners.push_back({listener});
  return order;
}

std::vector<protocol::NamedValue> revealed(const std::vector<secrets::Watched>& values) {
  std::vector<protocol::NamedValue> named;
  named.reserve(values.size());
  for (const secrets::Watched& entry : values)
    named.push_back({entry.name, std::string(entry.value.reveal())});
  return named;
}

}  // namespace

struct Broker::State : std::enable_shared_from_this<State> {
  State(const Options& options, Child forked, Channel asking, Channel hearing)
      : child(std::move(forked)),
        control(std::move(asking)),
        reports(std::move(hearing)),
        has_authority(options.needs_authority()),
        plan(options.public_addresses),
        routes(options.routes),
        approved(options.approved_routes),
        recheck(options) {}

  Child child;
  Channel control;
  Channel reports;
  const bool has_authority;
  Hooks hooks;
  std::thread reader;
  std::atomic<bool> closing = false;
  std::atomic<std::size_t> lookups = 0;
  std::atomic<std::size_t> open_questions = 0;
  std::mutex control_mutex;
  bool is_ready = false;
  std::optional<protocol::Authority> authority;
  std::vector<ServedSocket> unserved;  ///< Opened by `attach`, for `start`.
  std::optional<Status> started;

  std::mutex recording;  ///< Held while events are recorded, or must not be. Taken first.

  std::mutex routes_mutex;  ///< Held for the whole of a change.
  AddressPlan plan;
  Result<Diversion> diversion = fail("the run has no image");
  std::set<std::pair<std::string, std::uint16_t>> bound;
  std::vector<policy::Route> routes;
  std::optional<std::vector<policy::Route>> approved;
  std::vector<Listener> listeners;

  std::mutex mutex;  ///< For the rest.
  std::condition_variable progressed;
  Recheck recheck;
  std::uint64_t batches_written = 0;
  std::optional<Error> failure;

  template <class Order>
  Result<typename Order::Reply> ask(const Order& order, const std::vector<int>& descriptors = {}) {
    const std::lock_guard lock(control_mutex);
    if (!started) started = start();
    TRY(*started);
    return exchange(order, descriptors);
  }

  template <class Order>
  Result<typename Order::Reply> exchange(const Order& order, const std::vector<int>& descriptors = {}) {
    auto answered = call(control, order, descriptors, broker_answer_time);
    if (answered) return std::move(answered->body);
    // A late answer would be taken for that of the next order.
    if (answered.error().code == ETIMEDOUT || answered.error().code == EBADMSG) child.signal(SIGKILL);
    return Failure(answered.error().within("the broker"));
  }

  Status await_readiness() {
    if (std::exchange(is_ready, true)) return {};
    auto ready = take_answer<std::optional<protocol::Authority>>(control, broker_answer_time);
    if (!ready) return Failure(ready.error().within("the broker cannot start"));
    authority = std::move(ready->body);
    return {};
  }

  /// Put off until the first order, so that the sandbox can be sealed meanwhile.
  Status start() {
    TRY(await_readiness());
    reader = std::thread([this] { read_reports(); });
    TRY(serve(std::exchange(unserved, {}), &State::exchange<protocol::Serve>));
    if (!routes.empty()) TRY(exchange(announcement({}, listeners)));
    return {};
  }

  Status settle(std::optional<Stage> stage) {
    const std::uint64_t batch = TRY(ask(protocol::Settle{stage}));
    std::unique_lock lock(mutex);
    progressed.wait_for(lock, broker_answer_time, [&] { return failure || batches_written >= batch; });
    if (batches_written >= batch) return {};
    return failure ? Failure(*failure) : fail("the broker did not hand over its events");
  }

  Status serve(const std::vector<ServedSocket>& sockets,
               Result<Done> (State::*send)(const protocol::Serve&, const std::vector<int>&)) {
    for (std::size_t next = 0; next < sockets.size();) {
      protocol::Serve order;
      std::vector<int> descriptors;
      for (; next < sockets.size() && descriptors.size() < Channel::max_descriptors; ++next) {
        order.sockets.push_back(sockets[next].role);
        descriptors.push_back(sockets[next].socket.get());
      }
      TRY((this->*send)(order, descriptors));
    }
    return {};
  }

  Inside inside() { return {hooks.open_socket, diversion ? &*diversion : nullptr}; }

  /// Opens the listeners that are not open yet. One that a route leaves behind stays, and refuses everything.
  Status listen(const std::vector<Listener>& wanted,
                const std::function<Status(std::vector<ServedSocket>)>& opened) {
    for (const Listener& listener : wanted) {
      if (bound.contains({listener.address, listener.port})) continue;
      auto sockets = open_listener(inside(), listener);
      if (!sockets) return Failure(sockets.error().within(fmt::format("the route to {}", listener.host)));
      TRY(opened(*std::move(sockets)));
      bound.emplace(listener.address, listener.port);
    }
    return {};
  }

  Status announce(protocol::SetRoutes order, std::vector<Listener> wanted) {
    TRY(listen(wanted, [this](const auto& sockets) { return serve(sockets, &State::ask<protocol::Serve>); }));
    TRY(ask(announcement(std::move(order), wanted)));
    listeners = std::move(wanted);
    return {};
  }

  [[nodiscard]] Status check_servable(const std::vector<policy::Route>& next) const {
    TRY(policy::check_route_list(next));
    if (has_authority || !has_https_route(next)) return {};
    return refuse(
        "this run began with no HTTPS route and nobody to approve one, so nothing inside trusts the broker; "
        "add the route to the config and start again");
  }

  Status change_routes(const std::vector<policy::Route>& next, Warrant warrant) {
    const std::lock_guard changing(routes_mutex);
    {
      const std::lock_guard lock(mutex);
      recheck.add_routes(next);
    }
    auto measure = warrant == Warrant::proof ? std::optional(approved.value_or(routes)) : std::nullopt;
    protocol::SetRoutes order{.routes = policy::routes_to_json(next)};
    if (measure) order.approved = policy::routes_to_json(*measure);
    TRY(announce(std::move(order), plan.listeners_for(next)));
    routes = next;
    approved = std::move(measure);
    return {};
  }

  void read_reports() {
    Status heard;
    while (heard) heard = read_report();
    child.signal(SIGKILL);
    const bool has_died = heard.error().code == EPIPE || heard.error().code == ECONNRESET;
    const Error error{
        has_died
            ? "the broker ended unexpectedly, which left the sandbox with no network; start the run again"
            : "the broker was stopped: " + heard.error().message};
    if (!closing) hooks.failed(error);
    const std::lock_guard lock(mutex);
    failure = error;
    progressed.notify_all();
  }

  Status read_report() {
    protocol::Report report = TRY(take<protocol::Report>(reports)).body;
    std::unique_lock lock(mutex);
    if (const auto* wanted = std::get_if<protocol::Resolve>(&report)) {
      TRY(recheck.lookup(wanted->host));
      return start_lookup(wanted->host);
    }
    if (const auto* question = std::get_if<protocol::Ask>(&report)) {
      lock.unlock();
      if (!hooks.ask || ++open_questions > limits::open_questions) return fail("it asked too many questions");
      hooks.ask(question->number, TRY(decode<events::Request>(question->request)));
      return {};
    }
    auto checked = TRY(recheck.events(std::get<protocol::Batch>(std::move(report))));
    lock.unlock();
    {
      const std::lock_guard in_order(recording);
      TRY(hooks.record(std::move(checked)));
    }
    TRY(post(reports, Done()));
    lock.lock();
    ++batches_written;
    progressed.notify_all();
    return {};
  }

  Status start_lookup(const std::string& host) {
    if (++lookups > Resolver::max_lookups) return fail("it asked for too many addresses at once");
    std::thread([host, weak = weak_from_this()] {
      const auto found = net::resolve_host({host, 0});
      protocol::Resolved resolved{.host = host};
      for (const net::SocketAddress& address : found.value_or(std::vector<net::SocketAddress>()))
        resolved.addresses.push_back(address.host());
      if (!found) resolved.error = found.error().message;
      if (const auto state = weak.lock()) {
        --state->lookups;
        (void)state->ask(resolved);
      }
    }).detach();
    return {};
  }
};

Broker::Broker(std::shared_ptr<State> state) : state_(std::move(state)) {}

Broker::~Broker() {
  end();
}

void Broker::end() {
  state_->closing = true;
  state_->child.signal(SIGKILL);
  // So that the reader need not wait for the kernel to take the process apart.
  shutdown(state_->reports.fd(), SHUT_RDWR);
  if (state_->reader.joinable()) state_->reader.join();
}

Result<std::unique_ptr<Broker>> Broker::fork(const Options& options) {
  auto [control, brokers_control] = TRY(Channel::make_pair());
  auto [reports, brokers_reports] = TRY(Channel::make_pair());
  if (has_https_route(options.routes)) TRY(warm_up_openssl());
  const pid_t supervisor = getpid();
  const pid_t pid = ::fork();
  if (pid < 0) return fail_errno("cannot start the broker");
  if (pid == 0) become_broker(options, brokers_control, brokers_reports, supervisor);
  move_to_another_processor(pid);
  auto state =
      std::make_shared<State>(options, TRY(Child::adopt(pid)), std::move(control), std::move(reports));
  return std::unique_ptr<Broker>(new Broker(std::move(state)));
}

Result<std::vector<sandbox::File>> Broker::attach(Hooks hooks) {
  State& state = *state_;
  state.hooks = std::move(hooks);
  if (state.hooks.frees_ports) {
    auto netlink = state.hooks.open_socket(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
    state.diversion =
        netlink ? Diversion::open(*std::move(netlink))
                : Failure(netlink.error().within("a container's network needs the kernel's nf_tables"));
  }
  auto opened = open_front_door(state.inside());
  if (!opened && state.diversion) {
    // The kernel has nftables, but not `tproxy`.
    state.diversion = Failure(opened.error());
    opened = open_front_door(state.inside());
  }
  state.unserved = TRY(std::move(opened));
  state.listeners = state.plan.listeners_for(state.routes);
  TRY(state.listen(state.listeners, [&](std::vector<ServedSocket> sockets) {
    std::ranges::move(sockets, std::back_inserter(state.unserved));
    return Status();
  }));
  if (state.has_authority) TRY(state.await_readiness());
  return trust_files(state.authority, state.routes);
}

Status Broker::serve_peers(const Fd& engine, const std::string& address, bool borrows_routes) {
  State& state = *state_;
  if (!state.diversion) return Failure(state.diversion.error());
  const PeerSockets sockets =
      TRY(open_peer_sockets(state.hooks.open_socket, *state.diversion, address, borrows_routes));
  {
    const std::lock_guard lock(state.mutex);
    state.recheck.add_peers();
  }
  TRY(state.ask(protocol::ServePeers{address},
                {sockets.packets.get(), sockets.listener.get(), engine.get()}));
  return {};
}

Status Broker::set_secrets(const Holdings& holdings) {
  TRY(state_->ask(protocol::SetSecrets{revealed(holdings.credentials), revealed(holdings.brokered),
                                       revealed(holdings.canaries), revealed(holdings.found)}));
  return {};
}

Status Broker::replace_routes(const std::vector<policy::Route>& routes, Warrant warrant,
                              const std::function<Status()>& taken) {
  TRY(state_->check_servable(routes));
  const std::lock_guard in_order(state_->recording);
  TRY(state_->change_routes(routes, warrant));
  return taken();
}

Status Broker::answer(std::uint64_t number, const std::optional<policy::Route>& once, std::string refusal) {
  protocol::Answered order{.number = number, .refusal = std::move(refusal)};
  if (once) {
    const std::lock_guard lock(state_->mutex);
    state_->recheck.add_routes({*once});
    order.once = once->written;
  }
  --state_->open_questions;
  TRY(state_->ask(order));
  return {};
}

Status Broker::rehearse(const std::vector<policy::Route>& routes) {
  TRY(state_->check_servable(routes));
  TRY(state_->ask(protocol::Rehearse{policy::routes_to_json(routes)}));
  return {};
}

Result<Fd> Broker::visit(const Listener& listener) {
  auto [ours, theirs] = TRY(make_socket_pair());
  for (const Fd* end : {&ours, &theirs}) TRY(set_nonblocking(end->get()));
  TRY(state_->ask(protocol::Visit{{listener}}, {theirs.get()}));
  return std::move(ours);
}

Result<std::uint64_t> Broker::count_arrivals() {
  return state_->ask(protocol::CountArrivals());
}

Status Broker::taint() {
  TRY(state_->ask(protocol::Taint()));
  return {};
}

Status Broker::join(const Fd& outside, const Fd& inside) {
  TRY(state_->ask(protocol::Join(), {outside.get(), inside.get()}));
  return {};
}

Status Broker::settle() {
  return state_->settle(std::nullopt);
}

Status Broker::set_stage(Stage stage) {
  return state_->settle(stage);
}

std::vector<policy::Route> Broker::routes() const {
  const std::lock_guard lock(state_->routes_mutex);
  return state_->routes;
}

std::vector<Listener> Broker::listeners() const {
  const std::lock_guard lock(state_->routes_mutex);
  return state_->listeners;
}

pid_t Broker::pid() const {
  return state_->child.pid();
}

}  // namespace cofferdam::broker
