// The events of the broker, but for those about secrets.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ledger/events/entry.hpp"

namespace cofferdam::events {

struct Dns {
  static constexpr std::string_view kind = "dns";
  static constexpr std::string_view meaning = "A look-up of a name.";
  std::string name;
  std::string type;
  Decision decision = Decision::deny;
  std::string reason;

  void fields(Shape& shape) {
    shape.field("name", name);
    shape.field("type", type);
    shape.field("decision", decision);
    shape.sparse("reason", reason, "for a denial");
  }
};

struct Connection {
  static constexpr std::string_view kind = "connection";
  static constexpr std::string_view meaning =
      "A connection that was refused, or that is relayed without inspection.";
  std::string protocol;
  std::string address;
  int port = 0;
  std::string host;
  Decision decision = Decision::deny;
  std::string reason;
  std::string error;

  void fields(Shape& shape) {
    shape.field("protocol", protocol);
    shape.field("address", address);
    shape.field("port", port);
    shape.sparse("host", host);
    shape.field("decision", decision);
    shape.sparse("reason", reason, "for a denial");
    shape.sparse("error", error, "why an allowed connection failed");
  }
};

struct Request {
  static constexpr std::string_view kind = "request";
  static constexpr std::string_view meaning = "An HTTP request.";
  std::string method;
  std::string scheme;
  std::string host;
  int port = 0;
  std::string path;
  std::string query;
  Decision decision = Decision::deny;
  bool websocket = false;
  std::string rule;
  Json call;
  Json calls;
  std::string secret;
  int status = 0;
  std::string code;
  std::string reason;
  std::string hint;
  std::string error;

  void fields(Shape& shape) { declare(shape, true); }
  void declare(Shape& shape, bool with_decision) {
    shape.field("method", method);
    shape.field("scheme", scheme);
    shape.field("host", host);
    shape.field("port", port);
    shape.field("path", path);
    shape.sparse("query", query);
    if (with_decision) shape.field("decision", decision);
    shape.sparse("websocket", websocket);
    shape.sparse("rule", rule, "that decided");
    shape.sparse("call", call, "`tool` and `arguments`, for git and GraphQL");
    shape.sparse("calls", calls, "for refused GraphQL, the arguments of each top-level field");
    shape.sparse("secret", secret, "that the broker added");
    shape.sparse("status", status, "unless it was recorded before it was sent");
    shape.sparse("code", code, "of a denial or a failure");
    shape.sparse("reason", reason, "for a denial");
    shape.sparse("hint", hint, "what would allow it");
    shape.sparse("error", error, "why an allowed request failed");
  }
};

struct Response : Request {
  static constexpr std::string_view kind = "response";
  static constexpr std::string_view meaning =
      "What became of a request that was recorded before it was sent.";

  void fields(Shape& shape) { declare(shape, false); }
};

struct Sink {
  static constexpr std::string_view kind = "sink";
  static constexpr std::string_view meaning =
      "A request or a connection of the gate's [route checks](route-checks.md) got through. Only the "
      "gate sees this event.";
  std::string scheme;
  std::string host;
  int port = 0;
  std::optional<std::string> method;
  std::optional<std::string> path;
  std::optional<std::string> query;
  std::optional<bool> credential;
  std::optional<std::string> probe;

  void fields(Shape& shape) {
    shape.field("scheme", scheme);
    shape.field("host", host);
    shape.field("port", port);
    shape.field("method", method, "absent for raw TCP, like all that follow");
    shape.field("path", path);
    shape.field("query", query);
    shape.field("credential", credential, "it carried the route's secret");
    shape.field("probe", probe, "the check's mark");
  }
};

struct RouteUninspected {
  static constexpr std::string_view kind = "route.uninspected";
  static constexpr std::string_view meaning = "Traffic left by a route that is not inspected.";
  std::string host;
  int port = 0;

  void fields(Shape& shape) {
    shape.field("host", host);
    shape.field("port", port);
  }
};

struct PortPublished {
  static constexpr std::string_view kind = "port.published";
  static constexpr std::string_view meaning = "A port inside is reachable on the host's loopback.";
  int port = 0;
  int host_port = 0;
  std::string approved_by;

  void fields(Shape& shape) {
    shape.field("port", port);
    shape.sparse("host_port", host_port, "if `port` was taken on the host");
    shape.sparse("approved_by", approved_by, "if it was added during the run");
  }
};

struct RouteProbed {
  static constexpr std::string_view kind = "route.probed";
  static constexpr std::string_view meaning =
      "Routes for a live run went through the [route checks](route-checks.md). They take effect only if "
      "`ok`.";
  std::vector<std::string> origins;
  bool ok = false;
  std::map<std::string, std::string> probes;

  void fields(Shape& shape) {
    shape.field("origins", origins);
    shape.field("ok", ok);
    shape.field("probes", probes, "the result of each, by its id");
  }
};

struct ConfigSaved {
  static constexpr std::string_view kind = "config.saved";
  static constexpr std::string_view meaning = "A yes was written into the config, for later runs.";
  std::string path;
  std::string by;
  Json routes;
  std::vector<std::uint16_t> ports;

  void fields(Shape& shape) {
    shape.field("path", path);
    shape.field("by", by);
    shape.sparse("routes", routes, "that were added");
    shape.sparse("ports", ports, "that were added to `publish`");
  }
};

}  // namespace cofferdam::events
