// What a GraphQL document selects at its top level. Pure.
#pragma once

#include <compare>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace cofferdam::broker {

struct GraphqlField {
  std::string operation;  ///< "query", "mutation" or "subscription".
  std::string name;       ///< The field's own name, not its alias.
  auto operator<=>(const GraphqlField&) const = default;
};

/// The fields of every operation in the document, whichever would run, with fragments followed. Sorted, and
/// each once. Takes linear time.
Result<std::vector<GraphqlField>> top_level_fields(std::string_view document);

}  // namespace cofferdam::broker
