// What a GraphQL document may select beneath its top level. A scope is a place in the service's graph, such
// as "the one repository" or "an issue of it": the values that may be read there, and the links that may be
// followed from there. A service's graph leads from anything to everything, so all else is refused.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::policy {

/// A field with a selection of its own.
struct GraphqlLink {
  std::string to;              ///< The scope of that selection.
  std::optional<Policy> args;  ///< Allows the tool `graphql_link_tool` for the arguments that may be given.
  /// By the dotted path of an argument: the scope in which the service must have shown its value as an `id`.
  std::map<std::string, std::string> ids;
};

inline constexpr const char* graphql_link_tool = "link";

struct GraphqlScope {
  std::set<std::string, std::less<>> fields;
  std::map<std::string, GraphqlLink, std::less<>> links;
  bool is_named_by_id = false;  ///< Some link takes its ids, so they are worth remembering.
};

struct GraphqlScopes {
  /// An operation starts in the scope that is named as its type is: "query", "mutation" or "subscription".
  std::map<std::string, GraphqlScope, std::less<>> by_name;
  std::string label;  ///< Equal for equal tables. It stands for them in rules, and keeps their ids apart.
};

/// Reads `scopes` of [route.graphql]. Errors carry their line.
Result<std::shared_ptr<const GraphqlScopes>> read_graphql_scopes(const Json& table);

}  // namespace cofferdam::policy
