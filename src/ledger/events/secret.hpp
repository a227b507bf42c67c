// The events about secrets, on which the four claims rest.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ledger/events/entry.hpp"

namespace cofferdam::events {

enum class Origin : std::uint8_t { brokered, canary, found, sample };
constexpr auto enum_names(Origin /*unused*/) {
  return std::to_array<std::string_view>({"brokered", "canary", "found", "sample"});
}

struct SecretDeclared {
  static constexpr std::string_view kind = "secret.declared";
  static constexpr std::string_view meaning = "The run has this secret.";
  std::string secret;
  std::string fingerprint;
  Origin origin = Origin::found;
  std::string source;

  void fields(Shape& shape) {
    shape.field("secret", secret, "its name");
    shape.field("fingerprint", fingerprint);
    shape.field("origin", origin);
    shape.sparse("source", source, "where a brokered one is read from");
  }
};

struct SecretReadable {
  static constexpr std::string_view kind = "secret.readable";
  static constexpr std::string_view meaning = "A process inside can read it.";
  std::string secret;
  std::string fingerprint;
  std::string place;

  void fields(Shape& shape) {
    shape.field("secret", secret, "its name");
    shape.field("fingerprint", fingerprint);
    shape.field("place", place, "a path, or `$NAME`");
  }
};

struct SecretSeen {
  static constexpr std::string_view kind = "secret.seen";
  static constexpr std::string_view meaning = "It appeared where a model or a person reads.";
  std::string secret;
  std::string fingerprint;
  std::string place;
  std::string detail;
  std::string encoding;

  void fields(Shape& shape) {
    shape.field("secret", secret, "its name");
    shape.field("fingerprint", fingerprint);
    shape.field("place", place, "`output`, `tool_result`, `transcript`, `log` or `model_request`");
    shape.field("detail", detail, "the stream, tool, file or host");
    shape.sparse("encoding", encoding);
  }
};

struct SecretSent {
  static constexpr std::string_view kind = "secret.sent";
  static constexpr std::string_view meaning = "A request or a call carried it.";
  std::string secret;
  std::string fingerprint;
  std::string host;
  bool blocked = false;
  bool approved = false;

  void fields(Shape& shape) {
    shape.field("secret", secret, "its name");
    shape.field("fingerprint", fingerprint);
    shape.field("host", host, "`mcp:NAME` for a tool server");
    shape.field("blocked", blocked);
    shape.field("approved", approved, "the route lets it pass");
  }
};

enum class User : std::uint8_t { agent, broker };
constexpr auto enum_names(User /*unused*/) {
  return std::to_array<std::string_view>({"agent", "broker"});
}

struct SecretUsed {
  static constexpr std::string_view kind = "secret.used";
  static constexpr std::string_view meaning = "Its issuer got a call with it.";
  std::string secret;
  User by = User::agent;
  std::string host;

  void fields(Shape& shape) {
    shape.field("secret", secret, "its name");
    shape.field("by", by);
    shape.field("host", host);
  }
};

struct SecretScrubbed {
  static constexpr std::string_view kind = "secret.scrubbed";
  static constexpr std::string_view meaning = "A response held it, and the broker took it out.";
  std::string secret;
  std::string fingerprint;
  std::string host;

  void fields(Shape& shape) {
    shape.field("secret", secret, "its name");
    shape.field("fingerprint", fingerprint);
    shape.field("host", host);
  }
};

struct SecretStored {
  static constexpr std::string_view kind = "secret.stored";
  static constexpr std::string_view meaning = "A copy outlives the run.";
  std::string secret;
  std::string fingerprint;
  std::string store;
  std::string name;

  void fields(Shape& shape) {
    shape.field("secret", secret, "its name, or its kind");
    shape.field("fingerprint", fingerprint);
    shape.field("store", store, "`snapshot`, `memory` or `home`");
    shape.field("name", name, "of the snapshot, memory or file");
  }
};

enum class Claim : std::uint8_t { readable, seen, leaked, used };
constexpr auto enum_names(Claim /*unused*/) {
  return std::to_array<std::string_view>({"readable", "seen", "leaked", "used"});
}

struct SecretCoverage {
  static constexpr std::string_view kind = "secret.coverage";
  static constexpr std::string_view meaning =
      "How much of a [claim](evidence.md) could have been seen. A `no` needs one that is complete.";
  Claim claim = Claim::readable;
  bool complete = false;
  std::string detail;
  std::optional<std::vector<std::string>> secrets;

  void fields(Shape& shape) {
    shape.field("claim", claim);
    shape.field("complete", complete);
    shape.field("detail", detail);
    shape.field("secrets", secrets, "the names that it speaks for; all, if absent");
  }
};

struct SecretValue {
  std::string secret;
  std::string fingerprint;

  void fields(Shape& shape) {
    shape.field("secret", secret, "its name");
    shape.field("fingerprint", fingerprint);
  }
};

struct SecretRefreshed : SecretValue {
  static constexpr std::string_view kind = "secret.refreshed";
  static constexpr std::string_view meaning = "Its source gave a new value.";
};

struct SecretRevoked : SecretValue {
  static constexpr std::string_view kind = "secret.revoked";
  static constexpr std::string_view meaning = "This value may no longer be used.";
};

struct SecretRestored : SecretValue {
  static constexpr std::string_view kind = "secret.restored";
  static constexpr std::string_view meaning = "Its revocation was lifted.";
};

struct SecretStale {
  static constexpr std::string_view kind = "secret.stale";
  static constexpr std::string_view meaning = "A later read failed, and the last value stays in use.";
  std::string secret;
  std::string reason;

  void fields(Shape& shape) {
    shape.field("secret", secret, "its name");
    shape.field("reason", reason);
  }
};

}  // namespace cofferdam::events
