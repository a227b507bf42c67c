// What the tasks of the broker's process share.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker/io/loop.hpp"
#include "broker/state/journal.hpp"
#include "broker/state/recall.hpp"
#include "broker/state/usage.hpp"
#include "broker/terms/options.hpp"
#include "policy/routes/table.hpp"
#include "secrets/match/matcher.hpp"

namespace cofferdam::broker {

class Questions;
class Tls;
class Upstreams;

struct Vault {
  /// By name. One that was revoked is absent.
  std::map<std::string, secrets::Secret, std::less<>> credentials;
  /// All that may not leave.
  std::shared_ptr<const secrets::Matcher> watched = std::make_shared<secrets::Matcher>();
  /// All that may not come in. The sandbox holds the other watched values already.
  std::shared_ptr<const secrets::Matcher> brokered = watched;
  /// The names of the credentials that were found in the sandbox's reach.
  std::set<std::string, std::less<>> found;

  /// The reading of a host name in which a watched value shows, if there is one.
  [[nodiscard]] std::optional<std::string> revealing_form(std::string_view name) const;
};

/// Adds to a total for as long as it lives.
class Share {
 public:
  Share() = default;
  explicit Share(std::size_t& total, std::size_t amount = 1) : total_(&total) { set(amount); }
  Share(Share&& other) noexcept : total_(other.total_), amount_(std::exchange(other.amount_, 0)) {}
  ~Share() { set(0); }

  void set(std::size_t amount) {
    if (total_ != nullptr) *total_ = *total_ - amount_ + amount;
    amount_ = amount;
  }

 private:
  std::size_t* total_ = nullptr;
  std::size_t amount_ = 0;
};

struct Hub {
  Loop& loop;
  Journal& journal;
  Upstreams& upstreams;
  Tls* tls;  ///< Null if the run has no authority.

  std::shared_ptr<const policy::RouteTable> table;
  std::vector<Listener> listeners;  ///< Of the routes in force.
  Vault vault;
  Stage stage = Stage::gate;
  bool tainted = false;
  /// Rises when the routes, the secrets or the taint change, so that what is under way is judged again.
  std::uint64_t generation = 0;

  Usage usage;
  Referrals referrals;
  NodeIds node_ids;
  std::map<std::string, Journal::Ticket> taint_sources;
  std::size_t connections = 0;
  std::size_t exchanges = 0;
  std::size_t http2_streams = 0;
  std::size_t held_bytes = 0;

  bool open_door = false;          ///< See `Options`.
  Questions* questions = nullptr;  ///< Null unless the run asks.
  std::string last_stranger;       ///< The last name that was led to the front door.
  std::optional<std::uint64_t> token_limit;
  std::uint64_t tokens_spent = 0;
  std::uint64_t sunk = 0;   ///< Arrivals at the sink.
  std::string own_address;  ///< Among its peers; empty unless the run is a container.
  std::multimap<std::string, std::string, std::less<>> peer_addresses;  ///< By name.

  /// The gate's probes find the door shut.
  [[nodiscard]] bool is_door_open() const { return open_door && stage == Stage::live; }
  void changed();
  /// Null until the command has started, as the gate's own requests use up no limit.
  RouteUsage* usage_of(const policy::Route& route);
  /// Taints the run if the route is untrusted. Nothing from it may be delivered until the ticket is written.
  Journal::Ticket read_from(const policy::Route& route, Task& reader);
  /// Notes that a connection was refused. `host` may be empty.
  void note_refused(std::string_view protocol, const net::HostPort& to, std::string_view host,
                    std::string_view reason);
  /// Notes any watched value in a name that a client asked for. Returns the name as the ledger may hold it.
  std::string check_name(std::string_view name);
};

}  // namespace cofferdam::broker
