// Calls to the issuer of a secret, from outside any sandbox.
#pragma once

#include <string>
#include "broker/terms/options.hpp"
#include "config/sections/config.hpp"
#include "config/sections/secrets_section.hpp"
#include "ledger/events/issuer.hpp"
#include "net/http/client.hpp"

namespace cofferdam::run {

/// Issuers are reached as the broker reaches an upstream.
net::HttpClientOptions token_client_options(const broker::Options& network, const Environment& host);

/// Runs the entry's `revoke` command, and records the outcome. It is confirmed only if `check` took the value
/// before, and refuses it afterwards.
Result<events::SecretRevokedAtIssuer> revoke_at_issuer(const config::SecretEntry& entry,
                                                       const config::Config& config, const Environment& host);

}  // namespace cofferdam::run
