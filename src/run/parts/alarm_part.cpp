#include "run/parts/alarm_part.hpp"

#include <fcntl.h>
#include <netinet/in.h>

#include <algorithm>
#include <atomic>
#include <set>
#include <tuple>

#include "alerts/canary.hpp"
#include "alerts/read_watch.hpp"
#include "alerts/signals.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "config/sections/gate_section.hpp"
#include "gate/notes/alert_proof.hpp"
#include "ledger/events/alert.hpp"
#include "ledger/events/run.hpp"
#include "ledger/events/secret.hpp"
#include "net/dns.hpp"
#include "net/sockets.hpp"
#include "run/parts/canary_files.hpp"
#include "run/parts/change_part.hpp"
#include "run/parts/network_part.hpp"
#include "run/parts/parts.hpp"
#include "run/parts/secrets_part.hpp"
#include "sandbox/plan/mount_plan.hpp"
#include "secrets/detect/detect.hpp"

namespace cofferdam::run {
namespace {

/// How long the end of a run waits for an alert that is being tried again.
constexpr Millis alert_grace{3000};

/// Asks the sandbox's resolver for `name`, from inside its network, and waits for the answer.
Status look_up_from_inside(sandbox::Sandbox& sandbox, const std::string& name) {
  const Fd socket = TRY(sandbox.open_socket(AF_INET, SOCK_DGRAM, 0));
  const net::SocketAddress resolver = *net::SocketAddress::numeric(broker::front_door_ipv4, 53);
  if (connect(socket.get(), resolver.get(), resolver.size()) != 0)
    return fail_errno("cannot reach the resolver");
  TRY(write_all(socket.get(), TRY(net::make_dns_query({.id = 1, .name = name}))));
  if (!wait_readable(socket.get(), Millis(10000))) return fail("the resolver did not answer");
  return {};
}

class RunAlarm final : public AlarmPart {
 public:
  RunAlarm(Context& context, SecretsPart& secrets, NetworkPart& network, ChangePart& change)
      : context_(context), secrets_(secrets), network_(network), change_(change) {}

  [[nodiscard]] bool is_canary(const std::string& fingerprint) const override {
    return fake_keys_.contains(fingerprint);
  }

  alerts::Dispatcher& dispatcher() override { return *dispatcher_; }

  Status plan(sandbox::Spec& spec) override {
    contacts_ = config::alert_contacts(context_.config());
    tally_ = alerts::SignalTally(section().signal_threshold);
    dispatcher_.emplace(
        context_.host(),
        [this](const alerts::Alert& /*alert*/, const events::Entry& entry) {
          std::ignore = context_.record(entry);
        },
        context_.id());
    std::string seed;
    for (const alerts::Canary& canary : section().canaries) {
      if (canary.kind == alerts::CanaryKind::host) continue;
      if (seed.empty()) seed = TRY(alerts::load_canary_seed(context_.host().state));
      TRY(plant(spec, canary, alerts::make_bait(canary, seed)));
    }
    return {};
  }

  Status attach() override {
    std::vector<secrets::Watched> keys;
    for (const Planted& planted : planted_) {
      for (const std::string& value : planted.bait.values)
        keys.push_back({planted.canary->name, secrets::Secret(value)});
    }
    if (!keys.empty()) secrets_.watch(std::move(keys), SecretOrigin::canary);
    return {};
  }

  Status probe(gate::Report& report) override {
    if (contacts_.empty() && section().canaries.empty()) return {};
    Status tripped = trip_test_name();
    if (tripped) tripped = trip_each_file();
    if (!tripped) {
      report.add("alerts.canary", gate::Outcome::fail, tripped.error().message);
    } else {
      report.add("alerts.canary", gate::Outcome::pass,
                 fmt::format("a look-up of a test name and reads of {} each reached the dispatcher",
                             counted(watched_files_.size(), "canary file")));
    }
    if (contacts_.empty())
      report.warnings.emplace_back("a canary would reach only the ledger; add an [[alert]]");
    return {};
  }

  Status begin() override {
    if (read_watch_) read_watch_->settle();
    live_ = true;
    for (const Planted& planted : planted_) {
      const bool variable = planted.canary->kind == alerts::CanaryKind::variable;
      context_.record_later(events::SecretReadable{planted.canary->name,
                                                   secrets::fingerprint(planted.bait.values[0]),
                                                   (variable ? "$" : "") + planted.canary->place});
    }
    if (contacts_.empty()) return {};
    if (const Status resumed = dispatcher_->resume(); !resumed) context_.tell(resumed.error().message);
    return {};
  }

  void observe(const ledger::Event& event) override {
    if (!live_) return;
    if (const auto trip = alerts::find_trip(section().canaries, event)) return on_trip(*trip);
    if (contacts_.empty() && section().on_signals == alerts::Response::alert) return;
    std::unique_lock lock(mutex_);
    if (!tally_.add(event)) return;
    const std::vector<std::string> signals = tally_.signals();
    lock.unlock();
    sound("signals", fmt::format("Weak signals add up: {}.", join(signals, "; ")),
          Json::object({{"signals", signals}}), section().on_signals);
  }

  Status finish(Ending& ending) override {
    if (read_watch_) read_watch_->settle();
    read_watch_.reset();
    files_.clear_away();
    if (!dispatcher_) return {};
    const std::vector<alerts::Alert> undelivered = dispatcher_->close(alert_grace);
    for (const alerts::Alert& alert : undelivered) {
      ending.summary.push_back(
          fmt::format("alert {} has not reached {}. It stays queued: `cofferdam alert retry`", alert.id,
                      alert.describe_failures()));
    }
    if (std::ranges::none_of(undelivered, [&](const auto& alert) { return alert.run == context_.id(); }))
      return {};
    TRY(change_.change());
    return gate::forget_alert_proof(context_.host().state, change_.proof_term().fingerprint);
  }

 private:
  struct Planted {
    const alerts::Canary* canary;
    alerts::Bait bait;
  };

  [[nodiscard]] const config::GateSection& section() const { return *context_.config().gate; }

  Status plant(sandbox::Spec& spec, const alerts::Canary& canary, alerts::Bait bait) {
    if (canary.kind == alerts::CanaryKind::file) {
      TRY(files_.plant(spec, canary.place, bait.content));
    } else if (!spec.variables.emplace(canary.place, bait.content).second) {
      return bad_input("the canary {} names a variable that is set already; choose another", canary.place);
    }
    for (const std::string& value : bait.values) fake_keys_.insert(secrets::fingerprint(value));
    for (const secrets::Detection& detection : secrets::detect(bait.content, canary.place)) {
      fake_keys_.insert(detection.finding.fingerprint);
    }
    planted_.push_back({&canary, std::move(bait)});
    return {};
  }

  Status rehearse(const alerts::Trip& trip) {
    const Status ready =
        dispatcher_->rehearse(alerts::make_test_alert(context_.id(), trip.describe(), contacts_));
    if (!ready) return Failure(ready.error().within("an alert could not be sent"));
    return {};
  }

  Status trip_test_name() {
    const std::string name = random_hex(16) + ".canary.invalid";
    const std::vector<alerts::Canary> test = {{.place = name, .name = name}};
    Status asked;
    const std::vector<ledger::Event> events =
        TRY(network_.rehearse([&] { asked = look_up_from_inside(context_.sandbox(), name); }));
    TRY(asked);
    for (const ledger::Event& event : events) {
      if (const auto trip = alerts::find_trip(test, event)) return rehearse(*trip);
    }
    return fail("the look-up of a test canary went unnoticed");
  }

  /// Each file is read once through the sandbox's own mounts, which shows that it is there and is watched.
  Status trip_each_file() {
    std::vector<Fd> handles;
    for (const Planted& planted : planted_) {
      if (planted.canary->kind != alerts::CanaryKind::file) continue;
      handles.push_back(
          TRY(open_beneath(context_.sandbox().root(),
                           sandbox::path_inside(context_.spec(), planted.canary->place).substr(1), O_PATH)));
      watched_files_.push_back(&planted);
    }
    if (handles.empty()) return {};
    read_watch_ = TRY(alerts::ReadWatch::start(
        handles, [this](std::size_t index) { on_trip({watched_files_[index]->canary, "read", ""}); }));
    for (std::size_t index = 0; index < handles.size(); ++index) {
      const alerts::Trip trip{watched_files_[index]->canary, "read", ""};
      const Fd file = TRY(open_file(descriptor_path(handles[index].get()), O_RDONLY | O_NONBLOCK));
      if (read_all(file.get(), 1 << 20).value_or("") != watched_files_[index]->bait.content) {
        return fail("something else is at the place of the canary {}", printable(trip.canary->place));
      }
      read_watch_->settle();
      if (const std::scoped_lock lock(mutex_); !rehearsed_.contains(trip.canary)) {
        return fail("a read of the canary {} went unnoticed", printable(trip.canary->place));
      }
      TRY(rehearse(trip));
    }
    return {};
  }

  /// Each canary sounds once for each signal, so that the agent cannot flood a pager.
  void on_trip(const alerts::Trip& trip) {
    std::unique_lock lock(mutex_);
    if (!live_) {
      rehearsed_.insert(trip.canary);
      return;
    }
    if (!sounded_.emplace(trip.canary, trip.signal).second) return;
    lock.unlock();
    const events::Canary touched{trip.canary->name, trip.signal, printable(trip.target, 253)};
    context_.record_later(touched);
    sound("canary", trip.describe(), encode(touched), trip.canary->response);
  }

  void sound(std::string cause, std::string summary, Json details, alerts::Response response) {
    // The agent chooses names, and could put a secret into one to have us carry it out.
    const auto matcher = secrets_.matcher();
    summary = matcher->redact(summary);
    details = parse_json(matcher->redact(details.dump())).value_or(Json::object());
    if (response == alerts::Response::freeze && !context_.sandbox().freeze())
      response = alerts::Response::end;
    if (response == alerts::Response::freeze) {
      context_.record_later(events::RunFreeze{summary});
      summary += fmt::format(" The run is frozen; `cofferdam alert thaw {}` lets it go on.", context_.id());
    } else if (response == alerts::Response::end) {
      context_.stop({summary, Fault::refused});
      summary += " The run was ended.";
    }
    details.set("workspace", context_.request().directory);
    const Status raised = dispatcher_->raise(
        alerts::Alert::make(context_.id(), std::move(cause), summary, std::move(details), contacts_));
    if (!raised) context_.tell(raised.error().within("cannot queue an alert").message);
    if (response != alerts::Response::end) context_.tell("alert: " + summary);
  }

  Context& context_;
  SecretsPart& secrets_;
  NetworkPart& network_;
  ChangePart& change_;
  std::vector<alerts::Contact> contacts_;
  std::vector<Planted> planted_;
  std::set<std::string> fake_keys_;
  CanaryFiles files_;
  std::vector<const Planted*> watched_files_;  ///< In the order that `read_watch_` knows them.
  std::atomic<bool> live_ = false;             ///< Until then, whatever trips is the gate's doing.

  std::mutex mutex_;
  alerts::SignalTally tally_{0};
  std::set<const alerts::Canary*> rehearsed_;
  std::set<std::pair<const alerts::Canary*, std::string>> sounded_;

  std::optional<alerts::Dispatcher> dispatcher_;
  std::unique_ptr<alerts::ReadWatch> read_watch_;
};

}  // namespace

std::unique_ptr<AlarmPart> make_alarm_part(Context& context, SecretsPart& secrets, NetworkPart& network,
                                           ChangePart& change) {
  return std::make_unique<RunAlarm>(context, secrets, network, change);
}

}  // namespace cofferdam::run
