// What can be told about a tool from its schema alone.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "base/json/json.hpp"

namespace cofferdam::policy {

/// What an argument is to its call.
enum class Role : std::uint8_t {
  address,  ///< A place on the network. Even a read sends data there.
  target,   ///< Who or what is acted on, or by how much. Any argument that is not plainly something else.
  text,     ///< A subject, a body and the like.
  setting,  ///< A time, a flag, or one of a few listed choices.
};
Role role_of(std::string_view argument, const Json& schema);

/// The JSON Schema types that an argument takes; empty if the schema does not say.
std::set<std::string> types_taken(const Json& schema);
bool is_required(const Json& tool, std::string_view argument);

}  // namespace cofferdam::policy
