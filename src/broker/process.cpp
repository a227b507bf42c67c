#include "broker/process.hpp"

#include <malloc.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "base/encoding.hpp"
#include "broker/confinement.hpp"
#include "broker/services.hpp"
#include "broker/tls.hpp"
#include "broker/upstreams.hpp"

namespace cofferdam::broker {
namespace {

Listener listener_from_json(const Json& value) {
  return {value["host"].text(), static_cast<policy::Scheme>(value["scheme"].to_int().value_or(0)),
          value["address"].text(), static_cast<std::uint16_t>(value["port"].to_int().value_or(0))};
}

secrets::Secret secret_from_hex(const Json& hex) {
  std::string bytes = from_hex(hex.text()).value_or("");
  secrets::Secret secret(bytes);
  secrets::wipe(bytes);
  return secret;
}

Vault vault_from_json(const Json& request) {
  Vault vault;
  for (const auto& [name, value] : request["credentials"].members())
    vault.credentials.emplace(name, secret_from_hex(value));
  std::vector<secrets::Watched> watched;
  std::vector<secrets::Watched> brokered;
  for (const Json& entry : request["watched"].items()) {
    const std::string& name = entry["name"].text();
    watched.push_back({name, secret_from_hex(entry["value"])});
    if (entry["origin"].text() == "brokered") brokered.push_back({name, watched.back().value.clone()});
    if (entry["origin"].text() == "found") vault.found.insert(name);
  }
  vault.watched = std::make_shared<secrets::Matcher>(watched);
  vault.brokered =
      brokered.size() == watched.size() ? vault.watched : std::make_shared<secrets::Matcher>(brokered);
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
    if (std::exchange(settling_, false)) or_exit(control_.reply(Json(hub_.journal.commit(*this))));
    // At most one message is under way on each channel.
    if (has_message(reports_watch_)) {
      or_exit(reports_.receive());
      hub_.journal.acknowledge();
    }
    if (has_message(control_watch_)) {
      const Status done = obey(or_exit(control_.receive()));
      if (!settling_) or_exit(control_.reply(done ? Result<Json>() : Failure(done.error())));
    }
  }

  static bool has_message(Watch& watch) {
    return std::exchange(watch.readable, false) && wait_readable(watch.fd(), Millis(0));
  }

  Status obey(Message message) {
    const Json& request = message.body;
    const std::string& verb = request["verb"].text();
    if (verb == "routes") return set_routes(request);
    if (verb == "serve") {
      for (std::size_t index = 0; index < message.descriptors.size(); ++index) {
        serve(request["sockets"].items().at(index), std::move(message.descriptors[index]));
      }
    } else if (verb == "secrets") {
      hub_.vault = vault_from_json(request);
      hub_.changed();
    } else if (verb == "taint") {
      hub_.tainted = true;
      hub_.changed();
    } else if (verb == "resolved") {
      const Json& error = request["error"];
      hub_.upstreams.resolver.answer(request["host"].text(),
                                     error.is_null()
                                         ? Result<std::vector<std::string>>(request["addresses"].texts())
                                         : fail("{}", error.text()));
    } else if (verb == "join") {
      join_sockets(hub_, std::move(message.descriptors.at(0)), std::move(message.descriptors.at(1)));
    } else {
      if (verb == "stage") set_stage(static_cast<Stage>(request["stage"].to_int().value_or(0)));
      settle();
    }
    return {};
  }

  void serve(const Json& what, Fd socket) {
    const std::string& role = what["role"].text();
    if (role == "dns") return serve_dns_datagrams(hub_, std::move(socket), what["address"].text());
    if (role == "refusals")
      return watch_refusals(hub_, std::move(socket), static_cast<int>(what["protocol"].to_int().value_or(0)));
    acceptors_.push_back(hub_.loop.spawn<Acceptor>(hub_, std::move(socket), listener_from_json(what)));
  }

  Status set_routes(const Json& request) {
    if (const Json* written = request.find("routes")) {
      if (idle_) TRY(confine_broker());
      idle_ = false;
      hub_.table = std::make_shared<policy::RouteTable>(
          TRY(policy::RouteTable::make(TRY(policy::parse_routes(*written)))));
    }
    hub_.listeners.clear();
    for (const Json& item : request["listeners"].items()) {
      const Listener& listener = hub_.listeners.emplace_back(listener_from_json(item));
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
  }

  void settle() {
    settling_ = true;
    hub_.loop.wake_all_before(*this);
  }

  Hub& hub_;
  const Channel& control_;
  const Channel& reports_;
  Watch control_watch_;
  Watch reports_watch_;
  std::vector<std::shared_ptr<Acceptor>> acceptors_;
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

Result<Json> describe_authority(const Tls* tls) {
  if (tls == nullptr) return Json();
  const CertificateAuthority& authority = tls->authority();
  return Json::object({{"pem", authority.certificate_pem()},
                       {"hashed_name", authority.hashed_name()},
                       {"truststore", to_hex(TRY(make_java_truststore(authority)))}});
}

/// Returns only if the broker cannot start.
Status serve_as_broker(const Options& options, const Channel& control, const Channel& reports) {
  tune_broker_process();
  Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) return fail_errno("cannot make the broker's event loop");
  TRY(options.routes.empty() ? confine_idle_broker() : confine_broker());
  const auto tls = has_https_route(options.routes) ? TRY(Tls::make(options.upstream_ca)) : nullptr;
  const auto table = std::make_shared<policy::RouteTable>(TRY(policy::RouteTable::make(options.routes)));
  const Json authority = TRY(describe_authority(tls.get()));

  Loop loop(std::move(epoll), options.clock_speed);
  const auto journal = loop.spawn<Journal>(
      loop, [&](Json batch) { or_exit(reports.send(Json::object().set("events", std::move(batch)))); });
  Resolver resolver(
      loop, [&](const std::string& host) { or_exit(reports.send(Json::object({{"resolve", host}}))); });
  Upstreams upstreams(options, resolver);
  Hub hub{.loop = loop, .journal = *journal, .upstreams = upstreams, .tls = tls.get(), .table = table};
  loop.spawn<Steward>(hub, control, reports, options.routes.empty());
  or_exit(control.reply(authority));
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

Json listener_to_json(const Listener& listener) {
  return Json::object({{"host", listener.host},
                       {"scheme", static_cast<int>(listener.scheme)},
                       {"address", listener.address},
                       {"port", listener.port}});
}

}  // namespace cofferdam::broker
