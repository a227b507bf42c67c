// Keeps what the agent can put into the ledger bounded, and free of credentials.
#pragma once

#include <cstddef>
#include <string>

#include "base/json/json.hpp"

namespace cofferdam::authority {

inline constexpr std::size_t max_recorded_arguments = std::size_t{32} << 10;

/// About the length of the value's text.
std::size_t weight_of(const Json& value);

/// Replaces whatever has the format of a credential. A run's own secrets are redacted by its journal, but the
/// agent may come by others, and a gateway outside a run knows none.
std::string mask_credentials(std::string text);

/// Masks `arguments` for an event. Past the limit, long strings give way to their size and digest, and the
/// answer is true. No string is cut, since half a secret would escape redaction.
bool abridge_arguments(Json& arguments);

}  // namespace cofferdam::authority
