// The supervisor does not take the broker's word: a broker that hostile traffic had taken over could
// otherwise forge an approval or a gate result in the ledger, or have any name looked up. Pure.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "broker/terms/options.hpp"
#include "broker/terms/protocol.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::broker {

class Recheck {
 public:
  explicit Recheck(const Options& options);
  /// Routes are only ever added, as a report may be older than a change.
  void add_routes(const std::vector<policy::Route>& routes);
  /// The engine has judged the connections to those, and made them.
  void add_peers() { has_peers_ = true; }

  /// The events of a batch, if each is of a kind that the broker reports, fits its type, and allows only what
  /// a route could.
  [[nodiscard]] Result<std::vector<ledger::Event>> events(protocol::Batch batch) const;
  /// Whether the broker has a reason to look up `host`.
  [[nodiscard]] Status lookup(const std::string& host) const;

 private:
  struct Granted {
    std::string host;
    std::int64_t port;
    std::string secret;
    auto operator<=>(const Granted&) const = default;
  };
  std::set<Granted> granted_;
  std::set<std::string> hops_;
  bool has_peers_ = false;
};

}  // namespace cofferdam::broker
