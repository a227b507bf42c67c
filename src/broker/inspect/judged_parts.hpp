// Reads the parts of a request that a rule looks at into the values that are judged. Pure.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json/json.hpp"
#include "broker/inspect/request.hpp"
#include "broker/terms/refusal.hpp"

namespace cofferdam::broker {

std::unexpected<Refusal> judged_body_too_large();

/// An upper bound, found before parsing, because a small value takes far more memory than text.
std::size_t count_json_values(std::string_view text);

/// Refuses whatever a server might read as something other than the value that is judged. `mended` gets the
/// body to send, if that is not the one that came.
Judged<Json> read_json_body(const Request& request, std::string_view bytes,
                            std::optional<std::string>& mended);

/// Servers differ on which of two values counts, so a name may stand only once where a rule looks.
Judged<Json> named_values(const std::vector<std::pair<std::string, std::string>>& pairs, bool are_headers);

}  // namespace cofferdam::broker
