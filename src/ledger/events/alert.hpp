// The events of canaries and alerts.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ledger/events/entry.hpp"

namespace cofferdam::events {

struct Canary {
  static constexpr std::string_view kind = "canary";
  static constexpr std::string_view meaning = "A [canary](alerts.md) was touched.";
  std::string canary;
  std::string signal;
  std::string target;

  void fields(Shape& shape) {
    shape.field("canary", canary, "its name");
    shape.field("signal", signal, "`read`, `resolved` or `sent`");
    shape.sparse("target", target, "the name that was looked up, or the host that was to get the key");
  }
};

struct AlertRaised {
  static constexpr std::string_view kind = "alert.raised";
  static constexpr std::string_view meaning = "An alert was queued.";
  std::string id;
  std::string cause;
  bool test = false;
  std::string summary;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("cause", cause, "`canary`, `signals` or `test`");
    shape.field("test", test);
    shape.field("summary", summary);
  }
};

struct AlertDelivered {
  static constexpr std::string_view kind = "alert.delivered";
  static constexpr std::string_view meaning = "It reached a contact.";
  std::string id;
  std::string contact;
  std::string channel;
  bool test = false;
  std::optional<std::string> raised_in;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("contact", contact);
    shape.field("channel", channel);
    shape.field("test", test);
    shape.field("raised_in", raised_in, "the alert's run, if another run tried");
  }
};

struct AlertFailed {
  static constexpr std::string_view kind = "alert.failed";
  static constexpr std::string_view meaning = "The first attempt to reach a contact failed.";
  std::string id;
  std::string contact;
  std::string channel;
  bool test = false;
  std::string reason;
  std::optional<std::string> raised_in;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("contact", contact);
    shape.field("channel", channel);
    shape.field("test", test);
    shape.field("reason", reason);
    shape.field("raised_in", raised_in, "the alert's run, if another run tried");
  }
};

struct AlertEscalated {
  static constexpr std::string_view kind = "alert.escalated";
  static constexpr std::string_view meaning =
      "Nobody acknowledged it in time, so it goes to the next contact.";
  std::string id;
  std::string contact;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("contact", contact);
  }
};

struct AlertAcknowledged {
  static constexpr std::string_view kind = "alert.acknowledged";
  static constexpr std::string_view meaning = "A person has seen it.";
  std::string id;
  std::string by;
  std::string account;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("by", by, "the name that was given");
    shape.sparse("account", account, "who gave it, as the kernel or the service authenticated them");
  }
};

}  // namespace cofferdam::events
