// Takes the client's credentials off a request, and puts the route's on. Pure.
#pragma once

#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "broker/inspect/request.hpp"
#include "broker/terms/refusal.hpp"
#include "policy/routes/route.hpp"

namespace cofferdam::broker {

/// Whether services commonly take a credential from this header.
bool is_credential_header(std::string_view name);

/// So that an allowed API cannot be used with somebody else's account. A credential in the query cannot be
/// removed without changing what was judged, so on a route with a secret it is refused.
Judged<void> remove_client_credentials(Request& request, const policy::Route& route);

/// Whether `add_credential` needs the whole body.
bool signs_body(const Request& request, const policy::Route& route);

Judged<void> add_credential(Request& request, const policy::Auth& auth, std::string_view secret,
                            std::string_view body, Time time);

}  // namespace cofferdam::broker
