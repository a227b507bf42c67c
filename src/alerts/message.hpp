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
/// Succeeds on a 2xx status, or when the command exits with 0.
Status send(const Alert& alert, const Contact& contact, const Environment& host,
            Millis timeout = attempt_timeout);

}  // namespace cofferdam::alerts
