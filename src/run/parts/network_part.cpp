#include "run/parts/network_part.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include <map>
#include "broker/broker.hpp"
#include "broker/publisher.hpp"
#include "broker/trust_files.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/sandbox_section.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "run/parts/authority_part.hpp"
#include "run/parts/parts.hpp"
#include "run/parts/secrets_part.hpp"

namespace cofferdam::run {
namespace {

broker::Holdings holdings_of(const SecretsPart& source) {
  broker::Holdings holdings;
  // The values come first, so that none is newer than the list of their origins.
  std::vector<secrets::Watched> watched = source.watched();
  const std::vector<KnownSecret> known = source.known();
  for (const KnownSecret& secret : known) {
    if (auto value = source.value(secret.name))
      holdings.credentials.push_back({secret.name, *std::move(value)});
  }
  for (secrets::Watched& value : watched) {
    const auto entry = std::ranges::find(known, value.name, &KnownSecret::name);
    const SecretOrigin origin = entry != known.end() ? entry->origin : SecretOrigin::brokered;
    (origin == SecretOrigin::brokered ? holdings.brokered
     : origin == SecretOrigin::canary ? holdings.canaries
                                      : holdings.found)
        .push_back(std::move(value));
  }
  return holdings;
}

class BrokeredNetwork final : public NetworkPart {
 public:
  BrokeredNetwork(Context& context, SecretsPart& secrets)
      : context_(context),
        secrets_(secrets),
        section_(*context.config().network),
        options_(section_.broker) {}

  Status plan(sandbox::Spec& spec) override {
    broker::Options& options = options_;
    const Request& request = context_.request();
    const bool is_run = request.intent == Intent::run;
    const bool has_approver = is_run && approver_of(request) != authority::Approver::deny;
    // An authority takes time to make, so a run that nobody watches gets one only if its config has a
    // network.
    const bool has_network = !options.routes.empty() || !request.config.document["network"].is_null();
    options.may_be_widened = has_approver || (is_run && has_network && takes_users_word(request));
    options.asks = options.asks && has_approver && request.owner.empty();
    options.open_door = options.asks || (has_approver && request.is_users_own());
    options.token_limit = request.config.sandbox->tokens;
    broker::plan_trust(options, spec);
    broker::plan_sockets(options, spec);
    return {};
  }

  Status spawn() override {
    broker_ = TRY(broker::Broker::fork(options_));
    return {};
  }

  Status attach() override {
    for (const std::uint16_t port : section_.publish) {
      if (context_.request().intent == Intent::run) ports_[port] = TRY(broker::Publisher::bind(port));
    }
    trust_files_ = TRY(broker_->attach({
        .open_socket = socket_opener(),
        .record = [this](std::vector<ledger::Event> events) { return record(std::move(events)); },
        .failed = [this](Error error) { context_.stop(std::move(error)); },
        .ask = ask_,
        .frees_ports = context_.spec().image.has_value(),
    }));
    if (!trust_files_.empty())
      TRY(context_.sandbox().add_files(broker::place_trust_files(trust_files_, context_.spec())));
    return {};
  }

  Status prepare() override {
    {
      const std::lock_guard lock(taint_mutex_);
      attached_ = true;
      if (tainted_) TRY(broker_->taint());
    }
    secrets_.subscribe([this] { or_stop(send_secrets()); });
    TRY(send_secrets());
    // The gate's first use of the broker is a rehearsal.
    return begin_rehearsal();
  }

  Status begin() override {
    TRY(broker_->set_stage(broker::Stage::live));
    const std::lock_guard lock(ports_mutex_);
    for (const auto& [port, publisher] : ports_) {
      TRY(open_port(port, *publisher, ""));
      if (publisher->host_port() == port) continue;
      context_.tell(fmt::format("port {0} is taken here, so the run's port {0} is at localhost:{1}", port,
                                publisher->host_port()));
    }
    return {};
  }

  void observe(const ledger::Event& event) override {
    if (!event.is<events::Taint>()) return;
    // Whoever brings a second taint must not go on before the broker has the first.
    const std::lock_guard lock(taint_mutex_);
    if (!std::exchange(tainted_, true) && attached_) or_stop(broker_->taint());
  }

  Status finish(Ending& /*ending*/) override {
    {
      const std::lock_guard lock(ports_mutex_);
      ports_.clear();
      finished_ = true;
    }
    // If the broker has died, the run has been stopped with that reason already.
    if (attached_.exchange(false)) (void)broker_->set_stage(broker::Stage::ended);
    if (broker_) broker_->end();
    return {};
  }

  [[nodiscard]] std::vector<policy::Route> routes() const override { return broker_->routes(); }
  [[nodiscard]] std::vector<broker::Listener> listeners() const override { return broker_->listeners(); }
  [[nodiscard]] const std::vector<sandbox::File>& trust_files() const override { return trust_files_; }

  Status serve_peers(const Fd& engine, const std::string& address, bool borrows_routes) override {
    return broker_->serve_peers(engine, address, borrows_routes);
  }

  Status settle() override { return broker_->settle(); }
  broker::Broker& broker() override { return *broker_; }
  void on_question(std::function<void(std::uint64_t, events::Request)> ask) override {
    ask_ = std::move(ask);
  }

  Result<std::uint16_t> publish(std::uint16_t port, const std::string& approved_by) override {
    const std::lock_guard lock(ports_mutex_);
    if (finished_) return refuse("the run has ended");
    if (!ports_.contains(port)) {
      auto publisher = TRY(broker::Publisher::bind(port));
      TRY(open_port(port, *publisher, approved_by));
      ports_[port] = std::move(publisher);
    }
    return ports_[port]->host_port();
  }

  bool is_published(std::uint16_t port) override {
    const std::lock_guard lock(ports_mutex_);
    return ports_.contains(port);
  }

  Status replace_routes(const std::vector<policy::Route>& routes, broker::Warrant warrant,
                        const std::function<Status()>& taken) override {
    const std::vector<KnownSecret> known = secrets_.known();
    for (const policy::Route& route : routes) {
      const auto secret = std::ranges::find(known, route.secret, &KnownSecret::name);
      if (!route.secret.empty() && (secret == known.end() || secret->origin != SecretOrigin::brokered)) {
        return bad_input("the route to {} names the secret `{}`, which this run does not have", route.host,
                         route.secret);
      }
    }
    return broker_->replace_routes(routes, warrant, taken);
  }

  Result<std::vector<ledger::Event>> rehearse(const std::function<void()>& probes) override {
    const std::lock_guard alone(rehearsal_mutex_);
    TRY(begin_rehearsal());
    probes();
    is_rehearsing_ = false;
    const Status settled = broker_->set_stage(broker::Stage::gate);
    auto events = exchange_rehearsed(std::nullopt);
    TRY(settled);
    return *std::move(events);
  }

 private:
  using Rehearsed = std::optional<std::vector<ledger::Event>>;

  broker::OpenSocket socket_opener() {
    return [this](int domain, int type, int protocol) {
      return context_.sandbox().open_socket(domain, type, protocol);
    };
  }

  Status open_port(std::uint16_t port, broker::Publisher& publisher, const std::string& approved_by) {
    const int elsewhere = publisher.host_port() == port ? 0 : publisher.host_port();
    TRY(context_.record(events::PortPublished{port, elsewhere, approved_by}));
    publisher.start(*broker_, socket_opener());
    return {};
  }

  Status begin_rehearsal() {
    if (is_rehearsing_) return {};
    TRY(broker_->set_stage(broker::Stage::rehearsal));
    exchange_rehearsed(std::vector<ledger::Event>());
    is_rehearsing_ = true;
    return {};
  }

  Rehearsed exchange_rehearsed(Rehearsed next) {
    const std::lock_guard lock(rehearsed_mutex_);
    return std::exchange(rehearsed_, std::move(next));
  }

  Status record(std::vector<ledger::Event> events) {
    if (const std::lock_guard lock(rehearsed_mutex_); rehearsed_) {
      std::ranges::move(events, std::back_inserter(*rehearsed_));
      return {};
    }
    for (ledger::Event& event : events) context_.record_later(std::move(event));
    return context_.flush();
  }

  Status send_secrets() {
    // Under the lock, so that an older state never overtakes a newer one.
    const std::lock_guard lock(secrets_mutex_);
    return attached_ ? broker_->set_secrets(holdings_of(secrets_)) : Status();
  }

  /// A broker that missed a revocation or a taint would go on allowing too much.
  void or_stop(const Status& told) {
    if (!told && attached_) context_.stop(told.error());
  }

  Context& context_;
  SecretsPart& secrets_;
  const config::NetworkSection& section_;
  broker::Options options_;
  std::atomic<bool> attached_ = false;
  std::mutex taint_mutex_;
  bool tainted_ = false;
  std::mutex secrets_mutex_;
  std::mutex rehearsal_mutex_;
  bool is_rehearsing_ = false;
  std::mutex rehearsed_mutex_;
  Rehearsed rehearsed_;
  std::vector<sandbox::File> trust_files_;
  std::unique_ptr<broker::Broker> broker_;
  std::function<void(std::uint64_t, events::Request)> ask_;
  std::mutex ports_mutex_;
  std::map<std::uint16_t, std::unique_ptr<broker::Publisher>> ports_;
  bool finished_ = false;
};

}  // namespace

std::unique_ptr<NetworkPart> make_network_part(Context& context, SecretsPart& secrets) {
  return std::make_unique<BrokeredNetwork>(context, secrets);
}

}  // namespace cofferdam::run
