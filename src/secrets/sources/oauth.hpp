// The refresh grant of OAuth 2.0 (RFC 6749, section 6), for tokens that are kept in a JSON file.
#pragma once

#include "base/error.hpp"
#include "net/http/client.hpp"
#include "secrets/sources/credential.hpp"

namespace cofferdam::secrets {

/// Trades the refresh token of `current` for new tokens and writes them into the source's file, whose other
/// fields stay. A refresh token may be good for one use only, so the caller holds the source's lock, and
/// nothing is traded unless the file can be replaced. If writing fails all the same, the new file is left at
/// `rescue_path`. `not_before` is the end of the pause that the issuer last asked for.
Result<Credential> renew_oauth(const Source& source, const Credential& current, const net::HttpClient& client,
                               const std::string& rescue_path, Time& not_before);

}  // namespace cofferdam::secrets
