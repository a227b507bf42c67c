// The run's broker, as other parts see it. Thread-safe, and usable from `probe` on.
#pragma once

#include <functional>
#include <vector>

#include "broker/broker.hpp"
#include "ledger/store/ledger.hpp"
#include "policy/routes/route.hpp"
#include "run/context/part.hpp"

namespace cofferdam::run {

class NetworkPart : public Part {
 public:
  /// The routes in force.
  [[nodiscard]] virtual std::vector<policy::Route> routes() const = 0;
  /// As the broker's. It takes effect on open connections too, and resets no count.
  virtual Status replace_routes(const std::vector<policy::Route>& routes, broker::Warrant warrant,
                                const std::function<Status()>& taken) = 0;
  /// During `attach`, after this part's: as the broker's.
  virtual Status serve_peers(const Fd& engine, const std::string& address, bool borrows_routes) = 0;
  /// What makes programs trust the broker, with those of the home as relative paths.
  [[nodiscard]] virtual const std::vector<sandbox::File>& trust_files() const = 0;
  /// Where the routes are served inside.
  [[nodiscard]] virtual std::vector<broker::Listener> listeners() const = 0;

  /// Calls `probes` with the broker in gate mode, and returns the events of that time, refused connections
  /// included. They do not reach the ledger, use up limits, taint the run or raise alerts.
  ///
  /// Requests take the normal path, but no upstream is dialled. A sink answers instead, with 200 and the
  /// header `cofferdam-sink`, and adds the event `sink {scheme, host, port, method, path, query, credential:
  /// bool}`; for raw TCP it has the first three fields. Only before `begin`.
  virtual Result<std::vector<ledger::Event>> rehearse(const std::function<void()>& probes) = 0;

  /// Returns once all that the broker has seen so far is in the ledger, and was observed by the parts.
  virtual Status settle() = 0;

  /// For a live run's route checks, and for answers to what it asks.
  virtual broker::Broker& broker() = 0;
  /// Takes the requests that `[network] ask` holds, as `broker::Hooks::ask` does. Before `attach`.
  virtual void on_question(std::function<void(std::uint64_t, events::Request)> ask) = 0;
  /// Offers a port inside on the host's loopback, and returns its number there. From `begin` on.
  virtual Result<std::uint16_t> publish(std::uint16_t port, const std::string& approved_by) = 0;
  [[nodiscard]] virtual bool is_published(std::uint16_t port) = 0;
};

}  // namespace cofferdam::run
