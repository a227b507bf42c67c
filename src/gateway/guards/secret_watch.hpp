// Turns the run's secrets, where they show in tool traffic, into evidence.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "gateway/guards/services.hpp"

namespace cofferdam::gateway {

/// Whether the run has any secret to look for.
bool watches_secrets(const Services& services);
/// Records `secret.seen` for each secret in what the agent is about to get from `source`.
void note_secrets_seen(const Services& services, std::string_view text, const std::string& source);
/// If `message` holds a secret, records a blocked `secret.sent` and returns the reason for refusing it.
std::optional<std::string> block_secrets(const Services& services, std::string_view message,
                                         const std::string& server);
/// Records `secret.stored` for each secret, and for anything shaped like a credential, that enters a memory.
Status note_secrets_stored(const Services& services, std::string_view text, const std::string& store);

}  // namespace cofferdam::gateway
