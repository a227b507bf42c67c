// A config as somebody else may see it.
#pragma once

#include "base/json/json.hpp"

namespace cofferdam::config {

/// Withholds what opens an alert channel, a canary's key, the commands that run on the host, and whatever
/// else looks like a credential. References such as "env:NAME" stay.
Json without_secrets(Json document);

}  // namespace cofferdam::config
