// The one judging path: a request of any protocol becomes calls, and the routes' rules decide them. Pure.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/json/json.hpp"
#include "broker/inspect/request.hpp"
#include "broker/terms/refusal.hpp"
#include "policy/routes/table.hpp"
#include "secrets/decode/decompressor.hpp"

namespace cofferdam::broker {

struct IdPlaces;

/// As much of a request's body as has come, in the coding that it came in.
struct BodySoFar {
  std::string_view bytes;
  bool complete = false;
};

/// With neither a route nor a refusal, more of the body is needed.
struct Verdict {
  const policy::Route* route = nullptr;
  std::optional<Refusal> refusal;
  std::string rule;
  Json call;            ///< For git and GraphQL: `{tool, arguments}` of the first refused call, or the first.
  Json calls;           ///< For refused GraphQL: the arguments of all its calls.
  bool writes = false;  ///< It may change something upstream.
  /// The body as it was judged, decoded, if a server could read the one that came as something else.
  std::optional<std::string> mended_body;
  std::shared_ptr<const IdPlaces> id_places;  ///< If the response will hold ids of the route's scopes.
};

Verdict judge(const policy::RouteTable& table, const Request& request, BodySoFar body, bool tainted);

/// The Content-Encoding of a request or a response. One that cannot be decoded is bad input.
Result<std::optional<secrets::Coding>> content_coding(const net::HttpHeaders& headers);

}  // namespace cofferdam::broker
