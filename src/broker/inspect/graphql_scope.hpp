// Holds a GraphQL document to a route's scopes, and reads from its response the ids that belong to them.
// Pure.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "broker/inspect/graphql.hpp"
#include "broker/state/recall.hpp"
#include "policy/routes/graphql_scopes.hpp"

namespace cofferdam::broker {

/// The shape of a response: what stands under each key.
struct ResponseShape {
  std::string field;
  std::string id_of;  ///< If the value is an id that later requests may name: its scope.
  std::map<std::string, std::unique_ptr<ResponseShape>, std::less<>> members;
};

/// Where the response to one request will hold ids.
struct IdPlaces {
  std::string label;  ///< Of the scopes.
  ResponseShape data;
};

/// Refuses, with the reason, a document that leaves the scopes or names an id that is not in `known`. Null if
/// its response will hold no id to remember.
Result<std::shared_ptr<const IdPlaces>> keep_to_scopes(const GraphqlDocument& document, const Json& variables,
                                                       const policy::GraphqlScopes& scopes,
                                                       const NodeIds* known);

/// `response` is the whole body, with its `data`.
void remember_ids(const IdPlaces& places, const Json& response, NodeIds& known);

}  // namespace cofferdam::broker
