// The file that tells an agent inside the sandbox that it is logged in.
#pragma once

#include <string_view>

#include "base/json/json.hpp"
#include "secrets/sources/credential.hpp"

namespace cofferdam::secrets {

/// `shape` with each string that is one of these blanks filled in:
///
///     "{placeholder}"    the placeholder
///     "{jwt}"            an unsigned JSON Web Token that never expires and ends in the placeholder
///     "{jwt:FIELD}"      the same, with the claims of the token at FIELD of the source
///     "{source:FIELD}"   what the source has at FIELD, such as the name of a plan
///     "{now}"            the time
///
/// A shape can name a field that is secret, so search the result before it goes inside.
Json fill_login(const Json& shape, std::string_view placeholder, const Credential& credential, Time time);

}  // namespace cofferdam::secrets
