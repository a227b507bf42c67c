// A name that was pasted with a space or an invisible character looks right and matches nothing, so a
// restriction on it would silently do nothing. It is an error where it is read.
#pragma once

#include <string_view>

#include "base/error.hpp"
#include "base/json/json.hpp"

namespace cofferdam::policy {

/// For a name, which has no space at either end and nothing invisible anywhere. `where` gives the line.
Status check_name(std::string_view name, const Json& where);

/// For the `args` or the `schema` of a rule. No key may have a space or something invisible at either end.
/// Nor may a value, other than a regex, where matching it `restricts`; a `not` turns that round.
Status check_args_text(const Json& args, bool restricts);
Status check_schema_text(const Json& schema, bool restricts);

}  // namespace cofferdam::policy
