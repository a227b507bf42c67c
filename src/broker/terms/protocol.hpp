// What the supervisor and the broker say to each other.
//
// On `control` the supervisor gives orders and the broker answers, one at a time. Its first answer is
// unasked: the run's authority, if it has one. On `reports` the broker speaks, and the supervisor
// acknowledges each batch of events with `Done`.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/json/record.hpp"
#include "broker/terms/options.hpp"

namespace cofferdam::policy {
constexpr auto enum_names(Scheme /*unused*/) {
  return std::to_array<std::string_view>({"https", "http", "tcp"});
}
}  // namespace cofferdam::policy

namespace cofferdam::broker {
constexpr auto enum_names(Stage /*unused*/) {
  return std::to_array<std::string_view>({"gate", "rehearsal", "live", "ended"});
}
}  // namespace cofferdam::broker

namespace cofferdam::broker::protocol {

struct Authority {
  std::string pem;
  std::string hashed_name;
  std::string truststore;  ///< Java's.
  std::string nss_database;

  void fields(Shape& shape) {
    shape.field("pem", pem);
    shape.field("hashed_name", hashed_name);
    shape.field("truststore", truststore);
    shape.field("nss_database", nss_database);
  }
};

// The sockets inside.

struct ListeningSocket : Listener {
  static constexpr std::string_view verb = "listener";

  void fields(Shape& shape) {
    shape.field("host", host);
    shape.field("scheme", scheme);
    shape.field("address", address);
    shape.field("port", port);
  }
};

struct DnsSocket {
  static constexpr std::string_view verb = "dns";
  std::string address;

  void fields(Shape& shape) { shape.field("address", address); }
};

/// A raw one, which shows refused connections.
struct RefusalSocket {
  static constexpr std::string_view verb = "refusals";
  int protocol = 0;

  void fields(Shape& shape) { shape.field("protocol", protocol); }
};

using SocketRole = std::variant<ListeningSocket, DnsSocket, RefusalSocket>;

// Orders.

/// With a descriptor for each.
struct Serve {
  static constexpr std::string_view verb = "serve";
  using Reply = Done;
  std::vector<SocketRole> sockets;

  void fields(Shape& shape) { shape.field("sockets", sockets); }
};

struct SetRoutes {
  static constexpr std::string_view verb = "routes";
  using Reply = Done;
  std::optional<Json> routes;    ///< As written. Without them, all stays as it was at the fork.
  std::optional<Json> approved;  ///< See `Options::approved_routes`.
  std::vector<ListeningSocket> listeners;

  void fields(Shape& shape) {
    shape.field("routes", routes);
    shape.field("approved", approved);
    shape.field("listeners", listeners);
  }
};

struct NamedValue {
  std::string name;
  std::string value;

  void fields(Shape& shape) {
    shape.field("name", name);
    shape.field("value", value);
  }
};

/// The members of `Holdings`.
struct SetSecrets {
  static constexpr std::string_view verb = "secrets";
  using Reply = Done;
  std::vector<NamedValue> credentials;
  std::vector<NamedValue> brokered;
  std::vector<NamedValue> canaries;
  std::vector<NamedValue> found;

  void fields(Shape& shape) {
    shape.field("credentials", credentials);
    shape.field("brokered", brokered);
    shape.field("canaries", canaries);
    shape.field("found", found);
  }
};

struct Taint : Done {
  static constexpr std::string_view verb = "taint";
  using Reply = Done;
};

struct Resolved {
  static constexpr std::string_view verb = "resolved";
  using Reply = Done;
  std::string host;
  std::vector<std::string> addresses;
  std::optional<std::string> error;

  void fields(Shape& shape) {
    shape.field("host", host);
    shape.field("addresses", addresses);
    shape.field("error", error);
  }
};

/// With two connected sockets.
struct Join : Done {
  static constexpr std::string_view verb = "join";
  using Reply = Done;
};

/// The reply is the number of the batch that holds all that has been seen.
struct Settle {
  static constexpr std::string_view verb = "settle";
  using Reply = std::uint64_t;
  std::optional<Stage> stage;  ///< To enter first.

  void fields(Shape& shape) { shape.field("stage", stage); }
};

/// With neither `once` nor `refusal`, the request is judged again.
struct Answered {
  static constexpr std::string_view verb = "answered";
  using Reply = Done;
  std::uint64_t number = 0;
  std::optional<Json> once;  ///< A route, as written, for one request.
  std::string refusal;       ///< Why the answer is no.

  void fields(Shape& shape) {
    shape.field("number", number);
    shape.field("once", once);
    shape.sparse("refusal", refusal);
  }
};

/// Sets the routes by which `Visit` is served. They do not take effect.
struct Rehearse {
  static constexpr std::string_view verb = "rehearse";
  using Reply = Done;
  Json routes;

  void fields(Shape& shape) { shape.field("routes", routes); }
};

/// With a connected socket, which is served as if it had come to this listener.
struct Visit {
  static constexpr std::string_view verb = "visit";
  using Reply = Done;
  ListeningSocket listener;

  void fields(Shape& shape) { shape.field("listener", listener); }
};

/// The reply is how many visits' requests and raw connections have reached the sink since the last count.
struct CountArrivals : Done {
  static constexpr std::string_view verb = "arrivals";
  using Reply = std::uint64_t;
};

/// With the descriptors that broker/inside/peers.hpp lists.
struct ServePeers {
  static constexpr std::string_view verb = "peers";
  using Reply = Done;
  std::string address;

  void fields(Shape& shape) { shape.field("address", address); }
};

using Order = std::variant<Serve, SetRoutes, SetSecrets, Taint, Resolved, Join, Settle, Answered, Rehearse,
                           Visit, CountArrivals, ServePeers>;

// Reports.

struct Resolve {
  static constexpr std::string_view verb = "resolve";
  std::string host;

  void fields(Shape& shape) { shape.field("host", host); }
};

/// `content` is checked against the type that is declared for `kind`.
struct ReportedEvent {
  std::string kind;
  Json content;

  void fields(Shape& shape) {
    shape.field("kind", kind);
    shape.field("fields", content);
  }
};

struct Batch {
  static constexpr std::string_view verb = "events";
  std::vector<ReportedEvent> events;

  void fields(Shape& shape) { shape.field("events", events); }
};

/// A request waits for `Answered`.
struct Ask {
  static constexpr std::string_view verb = "ask";
  std::uint64_t number = 0;
  Json request;  ///< The event that its refusal would be.

  void fields(Shape& shape) {
    shape.field("number", number);
    shape.field("request", request);
  }
};

using Report = std::variant<Resolve, Batch, Ask>;

}  // namespace cofferdam::broker::protocol
