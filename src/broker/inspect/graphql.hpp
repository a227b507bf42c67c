// Reads a GraphQL document, with no schema. Pure, and linear in the size of the document.
#pragma once

#include <compare>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace cofferdam::broker {

/// A value as it is written. An argument, or a member of an object, has a `name`.
struct GraphqlValue {
  enum class Kind { scalar, variable, list, object };
  Kind kind = Kind::scalar;
  std::string_view name;
  std::string_view text;  ///< A scalar with its quotes, or a variable's name.
  std::vector<GraphqlValue> items;
};

/// Directives are passed over: whatever might be selected counts as selected.
struct GraphqlSelection {
  enum class Kind { field, spread, inline_fragment };
  Kind kind = Kind::field;
  std::string_view name;  ///< Of the field, or of the fragment that is spread.
  std::string_view key;   ///< Where the field stands in the response: its alias, or its name.
  std::vector<GraphqlValue> arguments;
  std::vector<GraphqlSelection> selections;
};

struct GraphqlOperation {
  std::string_view type;                              ///< "query", "mutation" or "subscription".
  std::map<std::string_view, GraphqlValue> defaults;  ///< Of its variables.
  std::vector<GraphqlSelection> selections;
};

/// It points into the text that it was read from.
struct GraphqlDocument {
  std::vector<GraphqlOperation> operations;
  std::map<std::string_view, std::vector<GraphqlSelection>> fragments;
};

/// Refuses what servers might read in different ways, such as an argument that is given twice.
Result<GraphqlDocument> parse_graphql(std::string_view text);

struct GraphqlField {
  std::string operation;  ///< "query", "mutation" or "subscription".
  std::string name;       ///< The field's own name, not its alias.
  auto operator<=>(const GraphqlField&) const = default;
};

/// The fields of every operation in the document, whichever would run, with fragments followed. Sorted, and
/// each once.
Result<std::vector<GraphqlField>> top_level_fields(const GraphqlDocument& document);
Result<std::vector<GraphqlField>> top_level_fields(std::string_view text);

}  // namespace cofferdam::broker
