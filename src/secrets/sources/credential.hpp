// What a source's text means: the value, what else in it is secret, and when it expires.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "secrets/secret.hpp"
#include "secrets/sources/source.hpp"

namespace cofferdam::secrets {

inline constexpr std::size_t max_value_size = std::size_t{16} << 10;
inline constexpr std::size_t max_source_size = std::size_t{1} << 20;

struct Credential {
  Secret value;                    ///< One line, with no control character.
  std::vector<Secret> companions;  ///< Never sent as they are, but as secret: a refresh token, for one.
  Secret document;                 ///< The source's text, if it is JSON.
  std::optional<Time> expires;
  std::optional<Time> renew_at;  ///< When to fetch it again.
};

/// Surrounding white space is dropped. The JSON of AWS's `credential_process` becomes
/// "KEY_ID:SECRET_KEY[:SESSION_TOKEN]". No error quotes `text`.
Result<Credential> read_credential(const Source& source, std::string_view text);

/// The value at a dotted path such as "tokens.access_token"; JSON null if there is none.
const Json& field_at(const Json& document, std::string_view path);
void set_field_at(Json& document, std::string_view path, Json value);

/// A moment in seconds or milliseconds since 1970, or in RFC 3339.
std::optional<Time> read_moment(const Json& value);
/// `moment` in the form that `model` has.
Json write_moment(Time moment, const Json& model);

/// The claims of a JSON Web Token, unverified; JSON null for anything else.
Json token_claims(std::string_view token);

}  // namespace cofferdam::secrets
