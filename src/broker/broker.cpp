#include "broker/broker.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "base/encoding.hpp"
#include "base/process.hpp"
#include "broker/process.hpp"
#include "broker/recheck.hpp"
#include "broker/resolver.hpp"
#include "broker/trust_files.hpp"
#include "sandbox/forget.hpp"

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

Json broker_verb(std::string_view verb) {
  return Json::object({{"verb", verb}});
}

}  // namespace

struct Broker::State : std::enable_shared_from_this<State> {
  State(const Options& options, Child forked, Channel asking, Channel hearing)
      : child(std::move(forked)),
        control(std::move(asking)),
        reports(std::move(hearing)),
        routes(options.routes),
        recheck(options) {}

  Child child;
  Channel control;
  Channel reports;
  Hooks hooks;
  std::thread reader;
  bool has_authority = false;
  std::atomic<bool> closing = false;
  std::atomic<std::size_t> lookups = 0;
  std::mutex control_mutex;

  std::mutex routes_mutex;  ///< Held for the whole of a change.
  AddressPlan plan;
  std::set<std::pair<std::string, std::uint16_t>> bound;
  std::vector<policy::Route> routes;
  std::vector<Listener> listeners;

  std::mutex mutex;  ///< For the rest.
  std::condition_variable progressed;
  Recheck recheck;
  std::int64_t batches_written = 0;
  std::optional<Error> failure;

  Result<Json> ask(const Json& request, const std::vector<int>& descriptors = {}) {
    const std::lock_guard lock(control_mutex);
    const Status sent = control.send(request, descriptors);
    auto answer = sent ? control.receive_reply(broker_answer_time) : Failure(sent.error());
    if (answer) return std::move(answer->body);
    // A late answer would be taken for that of the next request.
    if (answer.error().code == ETIMEDOUT) child.signal(SIGKILL);
    return Failure(answer.error().within("the broker"));
  }

  Status ask_and_settle(const Json& request) {
    const std::int64_t batch = TRY(ask(request)).to_int().value_or(0);
    std::unique_lock lock(mutex);
    progressed.wait_for(lock, broker_answer_time, [&] { return failure || batches_written >= batch; });
    if (batches_written >= batch) return {};
    return failure ? Failure(*failure) : fail("the broker did not hand over its events");
  }

  Status serve(const std::vector<ServedSocket>& sockets) {
    for (std::size_t next = 0; next < sockets.size();) {
      Json descriptions = Json::array();
      std::vector<int> descriptors;
      for (; next < sockets.size() && descriptors.size() < Channel::max_descriptors; ++next) {
        descriptions.push(sockets[next].description);
        descriptors.push_back(sockets[next].socket.get());
      }
      TRY(ask(broker_verb("serve").set("sockets", std::move(descriptions)), descriptors));
    }
    return {};
  }

  /// Opens the listeners that are not open yet. One that a route leaves behind stays, and refuses everything.
  Status listen(const std::vector<Listener>& wanted) {
    for (const Listener& listener : wanted) {
      if (bound.contains({listener.address, listener.port})) continue;
      const auto sockets = open_listener(hooks.open_socket, listener);
      if (!sockets) return Failure(sockets.error().within(fmt::format("the route to {}", listener.host)));
      TRY(serve(*sockets));
      bound.emplace(listener.address, listener.port);
    }
    return {};
  }

  Status announce(Json request, std::vector<Listener> wanted) {
    Json list = Json::array();
    for (const Listener& listener : wanted) list.push(listener_to_json(listener));
    TRY(ask(request.set("listeners", std::move(list))));
    listeners = std::move(wanted);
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
    Json report = TRY(reports.receive()).body;
    Json* batch = report.find("events");
    std::unique_lock lock(mutex);
    if (batch == nullptr) {
      TRY(recheck.lookup(report["resolve"].text()));
      return start_lookup(report["resolve"].text());
    }
    auto events = TRY(recheck.events(std::move(*batch)));
    lock.unlock();
    TRY(hooks.record(std::move(events)));
    TRY(reports.send(Json::object()));
    lock.lock();
    ++batches_written;
    progressed.notify_all();
    return {};
  }

  Status start_lookup(const std::string& host) {
    if (++lookups > Resolver::max_lookups) return fail("it asked for too many addresses at once");
    std::thread([host, weak = weak_from_this()] {
      const auto found = resolve_host({host, 0});
      Json answer = broker_verb("resolved").set("host", host);
      Json addresses = Json::array();
      for (const SocketAddress& address : found.value_or(std::vector<SocketAddress>()))
        addresses.push(address.host());
      found ? answer.set("addresses", addresses) : answer.set("error", found.error().message);
      if (const auto state = weak.lock()) {
        --state->lookups;
        (void)state->ask(answer);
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
  if (state_->reader.joinable()) state_->reader.join();
}

Result<std::unique_ptr<Broker>> Broker::fork(const Options& options) {
  auto [control, brokers_control] = TRY(Channel::make_pair());
  auto [reports, brokers_reports] = TRY(Channel::make_pair());
  const pid_t supervisor = getpid();
  const pid_t pid = ::fork();
  if (pid < 0) return fail_errno("cannot start the broker");
  if (pid == 0) become_broker(options, brokers_control, brokers_reports, supervisor);
  auto state =
      std::make_shared<State>(options, TRY(Child::adopt(pid)), std::move(control), std::move(reports));
  return std::unique_ptr<Broker>(new Broker(std::move(state)));
}

Result<std::vector<sandbox::File>> Broker::attach(Hooks hooks) {
  State& state = *state_;
  state.hooks = std::move(hooks);
  const auto front_door = TRY(open_front_door(state.hooks.open_socket));
  const auto ready = state.control.receive_reply(broker_answer_time);
  if (!ready) return Failure(ready.error().within("the broker cannot start"));
  state.has_authority = !ready->body.is_null();
  state.reader = std::thread([&state] { state.read_reports(); });
  TRY(state.serve(front_door));
  if (!state.routes.empty()) {
    std::vector<Listener> wanted = state.plan.listeners_for(state.routes);
    TRY(state.listen(wanted));
    TRY(state.announce(broker_verb("routes"), std::move(wanted)));
  }
  return trust_files(ready->body, state.routes);
}

Status Broker::set_secrets(const Holdings& holdings) {
  Json credentials = Json::object();
  for (const secrets::Watched& entry : holdings.credentials)
    credentials.set(entry.name, to_hex(entry.value.reveal()));
  Json watched = Json::array();
  const auto add = [&](const std::vector<secrets::Watched>& values, std::string_view origin) {
    for (const secrets::Watched& entry : values) {
      watched.push(
          Json::object({{"name", entry.name}, {"value", to_hex(entry.value.reveal())}, {"origin", origin}}));
    }
  };
  add(holdings.brokered, "brokered");
  add(holdings.canaries, "canary");
  add(holdings.found, "found");
  TRY(state_->ask(
      broker_verb("secrets").set("credentials", std::move(credentials)).set("watched", std::move(watched))));
  return {};
}

Status Broker::replace_routes(const std::vector<policy::Route>& routes) {
  State& state = *state_;
  TRY(policy::check_route_list(routes));
  if (has_https_route(routes) && !state.has_authority) {
    return refuse(
        "this run began with no HTTPS route, so nothing inside trusts the broker; add the route to the "
        "config and start again");
  }
  const std::lock_guard changing(state.routes_mutex);
  {
    const std::lock_guard lock(state.mutex);
    state.recheck.add_routes(routes);
  }
  std::vector<Listener> wanted = state.plan.listeners_for(routes);
  TRY(state.listen(wanted));
  TRY(state.announce(broker_verb("routes").set("routes", policy::routes_to_json(routes)), std::move(wanted)));
  state.routes = routes;
  return {};
}

Status Broker::taint() {
  TRY(state_->ask(broker_verb("taint")));
  return {};
}

Status Broker::join(const Fd& outside, const Fd& inside) {
  TRY(state_->ask(broker_verb("join"), {outside.get(), inside.get()}));
  return {};
}

Status Broker::settle() {
  return state_->ask_and_settle(broker_verb("settle"));
}

Status Broker::set_stage(Stage stage) {
  return state_->ask_and_settle(broker_verb("stage").set("stage", static_cast<int>(stage)));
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
