// An alert, the people that it goes to, and how far it got.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/json.hpp"
#include "base/json/timestamp.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::alerts {

enum class Medium { webhook, slack, pagerduty, command };
constexpr auto enum_names(Medium /*unused*/) {
  return std::to_array<std::string_view>({"webhook", "slack", "pagerduty", "command"});
}
std::string_view name_of(Medium medium);

/// One way to reach one person or team.
struct Contact {
  std::string name;
  Medium medium = Medium::webhook;
  /// `url` and `routing_key` may be "env:NAME" or "file:PATH", which are read at each delivery.
  std::string url;
  std::string routing_key;
  std::vector<std::string> command;
  std::string ca_pem;    ///< Certificates that are trusted beside the system's.
  Variables connect_to;  ///< "HOST:PORT" to the address that is dialled for it.
  Millis after{0};       ///< If set, they are told only if nobody has acknowledged the alert by then.
};

struct Delivery {
  Contact contact;
  std::int64_t attempts = 0;
  std::optional<Timestamp> delivered;
  std::string error;         ///< Why the last attempt failed.
  bool standing_by = false;  ///< The alert has not been escalated to this contact.

  [[nodiscard]] bool is_owed() const { return !delivered && !standing_by; }
};

/// Who has seen an alert.
struct Acknowledger {
  std::string name;     ///< As they gave it.
  std::string account;  ///< As the kernel or the service authenticated them.

  /// Whoever runs this process, and the login that they came by, which `su` and `sudo` do not change.
  static Acknowledger of_this_process(std::optional<std::string> name);
};

struct Alert {
  std::string id;
  std::string run;      ///< Empty outside a run.
  std::string cause;    ///< "canary", "signals" or "test".
  std::string summary;  ///< One printable line.
  Json details;
  Timestamp time;
  std::vector<Delivery> deliveries;
  std::optional<Timestamp> acknowledged;
  std::string acknowledged_by;
  std::string acknowledged_account;

  /// With a new id and the current time.
  static Alert make(std::string run, std::string cause, std::string_view summary, Json details,
                    const std::vector<Contact>& contacts);

  [[nodiscard]] bool is_test() const { return cause == "test"; }
  /// When the next contact that stands by is due. Nothing if there is none, or it is acknowledged.
  [[nodiscard]] std::optional<Time> next_escalation() const;
  /// Whether every contact has it, but for those that stand by.
  [[nodiscard]] bool is_delivered() const;
  /// "CONTACT (CHANNEL): ERROR" for each contact that does not have it.
  [[nodiscard]] std::string describe_failures() const;
  /// For people and clients: it names each contact, but no address or key.
  [[nodiscard]] Json to_json() const;
};

}  // namespace cofferdam::alerts
