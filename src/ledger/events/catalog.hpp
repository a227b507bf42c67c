// Every kind of event, for checking what was stored and for the reference page.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/json/record.hpp"

namespace cofferdam::events {

struct Declaration {
  std::string_view family;  ///< The heading that it stands under.
  std::string_view kind;
  std::string_view meaning;
  Status (*check)(const Json& fields);
  std::vector<FieldInfo> (*describe)();
};

/// In the order of docs/reference/events.md.
std::span<const Declaration> declarations();
/// Null for a kind that this release does not know.
const Declaration* find_declaration(std::string_view kind);

}  // namespace cofferdam::events
