// An alert in the form that one channel takes, and one attempt to send it.
#pragma once

#include <string>

#include "alerts/alert.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::alerts {

inline constexpr const char* pagerduty_url = "https://events.pagerduty.com/v2/enqueue";
inline constexpr Millis attempt_timeout{10000};

struct OutgoingMessage {
  std::string url;  ///< Empty for a command.
  Json body;
};

/// Reads the contact's "env:" and "file:" settings. Fails for whatever is sure to make `send` fail. No error
/// here or there quotes a URL's path or a key, which are credentials.
Result<OutgoingMessage> compose(const Alert& alert, const Contact& contact, const Environment& host);

/// How one attempt went, and what the channel says about the next.
struct Sent {
  Status status;          ///< Success is a 2xx status, or a command that exits with 0.
  bool is_final = false;  ///< The same message would be refused again.
  Millis wait{0};         ///< The least pause before another attempt.
};

Sent send(const Alert& alert, const Contact& contact, const Environment& host,
          Millis timeout = attempt_timeout);
/// Tells a PagerDuty contact that a test is over, or that somebody has seen a real alert.
Sent send_incident_update(const Alert& alert, const Contact& contact, const Environment& host);

}  // namespace cofferdam::alerts
