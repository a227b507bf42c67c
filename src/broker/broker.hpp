// The broker, as the supervisor holds it: a confined process that is the sandbox's only way to the network.
// docs/reference/broker.md says how it works, and broker/io/stream.hpp is the place to start reading its
// inside.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/sockets_inside.hpp"
#include "broker/terms/options.hpp"
#include "ledger/events/network.hpp"
#include "ledger/store/ledger.hpp"
#include "sandbox/plan/spec.hpp"
#include "secrets/match/matcher.hpp"

namespace cofferdam::broker {

/// What the broker needs of its run. All but `open_socket` are called on a thread of the Broker's.
struct Hooks {
  OpenSocket open_socket;
  /// Returns once the events are in the ledger. What they describe waits for that.
  std::function<Status(std::vector<ledger::Event>)> record;
  /// The broker has gone, or was ended for what it said. The sandbox has no network from then on.
  std::function<void(Error)> failed;
  /// A request waits for `Broker::answer`, and is described by the event that its refusal would be. This must
  /// not block. Only with `Options::asks`.
  std::function<void(std::uint64_t number, events::Request request)> ask;
  /// Servers inside may take the ports that routes have, 80 and 443 among them, if the kernel allows for
  /// that.
  bool frees_ports = false;
};

/// The values that the broker holds.
struct Holdings {
  std::vector<secrets::Watched> credentials;  ///< What routes may send now.
  std::vector<secrets::Watched> brokered;     ///< These may neither leave nor come in.
  std::vector<secrets::Watched> canaries;     ///< These may not leave.
  std::vector<secrets::Watched> found;        ///< These leave only by a route with `client_credentials`.
};

/// On what a change of the routes rests.
enum class Warrant : std::uint8_t {
  approval,  ///< A yes.
  proof,     ///< The prover's word that it narrows them. The last approved routes go on being checked.
};

/// Thread-safe once attached. Each call returns when it has taken effect. Destroying it ends the process, and
/// so does the death of the thread that forked it.
class Broker {
 public:
  /// The process must have one thread. The broker prepares while the caller goes on.
  static Result<std::unique_ptr<Broker>> fork(const Options& options);
  ~Broker();

  /// Opens the sockets inside, which needs a sandbox that is not sealed yet. Returns the files that make its
  /// programs trust the broker. It serves them from the next call on.
  Result<std::vector<sandbox::File>> attach(Hooks hooks);

  /// After `attach`, and before the sandbox is sealed: makes it a container with that address. See
  /// inside/peers.hpp.
  Status serve_peers(const Fd& engine, const std::string& address, bool borrows_routes);

  Status set_secrets(const Holdings& holdings);
  /// `taken` is called once they are in force, and before any event that follows from that is recorded. After
  /// an error without it, nothing has changed.
  Status replace_routes(const std::vector<policy::Route>& routes, Warrant warrant,
                        const std::function<Status()>& taken);
  /// With neither `once`, a route for that request alone, nor a `refusal`, it is judged again.
  Status answer(std::uint64_t number, const std::optional<policy::Route>& once, std::string refusal);

  /// For the route checks of a live run, one at a time. Each `visit` is then a connection that is judged by
  /// `routes`, has a sink for every upstream, and leaves no event. Other traffic goes on as before.
  Status rehearse(const std::vector<policy::Route>& routes);
  Result<Fd> visit(const Listener& listener);
  /// How many requests and raw connections have reached that sink since the last count.
  Result<std::uint64_t> count_arrivals();

  Status taint();
  /// Carries bytes between two connected sockets.
  Status join(const Fd& outside, const Fd& inside);
  /// Returns once all that the broker has seen was passed to `record`. Neither may be called from a hook.
  Status settle();
  Status set_stage(Stage stage);
  /// Ends the process. No hook is called afterwards, and every other call fails.
  void end();

  [[nodiscard]] std::vector<policy::Route> routes() const;
  [[nodiscard]] std::vector<Listener> listeners() const;
  [[nodiscard]] pid_t pid() const;

 private:
  struct State;
  explicit Broker(std::shared_ptr<State> state);
  std::shared_ptr<State>
      state_;  ///< Shared with look-ups, which cannot be interrupted and may outlast the run.
};

}  // namespace cofferdam::broker
