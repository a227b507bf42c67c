// A route: one destination, the requests that may go there, and the credential that they get. Routes are
// lowered to ordinary rules, so the broker decides, and the prover compares, as they do for tool calls.
// docs/reference/routes.md describes the keys.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"

namespace cofferdam::policy {

enum class Scheme : std::uint8_t { https, http, tcp };
std::string_view name_of(Scheme scheme);
/// 0 for raw TCP, which has none.
std::uint16_t usual_port(Scheme scheme);

inline constexpr std::size_t max_routes = 1024;

/// "GET|HEAD /repos/*/issues?state=open".
struct RequestPattern {
  std::vector<std::string> methods;  ///< Empty for any.
  std::string path;                  ///< `*` stays within a segment, and `**` crosses segments.
  std::optional<std::string> query;  ///< "*" takes any query or none.

  static Result<RequestPattern> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
  /// Whether it takes a method other than GET, HEAD and OPTIONS.
  [[nodiscard]] bool writes() const;
};

/// Only capitals and "-": some servers take "get" for GET, and others do not.
bool is_method(std::string_view text);
bool is_reading_method(std::string_view method);

/// An entry of `allow`, `deny` or `rules`. Each condition is in the policy language, or null.
struct RequestRule {
  bool forbids = false;
  RequestPattern request;
  Json query;
  Json headers;
  Json body;
  std::string reason;
};

struct GitGrant {
  std::string repository;         ///< A path pattern, with no leading slash and no ".git".
  std::vector<std::string> push;  ///< Patterns of whole ref names. Empty for fetch only.
  bool may_delete = false;
};

struct GraphqlScopes;

/// Patterns of the top-level fields that each type of operation may select.
struct GraphqlGrant {
  std::string path;
  std::vector<std::string> query;
  std::vector<std::string> mutation;
  std::vector<std::string> subscription;
  std::shared_ptr<const GraphqlScopes> scopes;  ///< Null if arguments and nested fields are not judged.
};

/// A resource that its service also knows by a number, the `id` in the answer to a GET of `path`.
struct NumberedResource {
  std::string path;                 ///< The number can stand for its last segment.
  std::vector<std::string> fields;  ///< Of bodies beneath it, where the number says nothing new.
};

/// How a route's secret is put on a request.
struct Auth {
  enum class Kind : std::uint8_t { header, basic, aws_sigv4 };
  Kind kind = Kind::header;
  std::string header = "Authorization";
  std::string prefix = "Bearer ";
  std::string user;
  std::string region;
  std::string service;
};

struct RouteLimits {
  struct Rate {
    std::uint64_t count;
    Millis period;
  };
  std::optional<std::uint64_t> requests;
  std::optional<Rate> rate;
  std::optional<std::uint64_t> sent;  ///< Bytes.
};

struct Route {
  std::string name;
  Scheme scheme = Scheme::https;
  std::string host;  ///< Canonical: a name, an address, or "*." and a name.
  std::uint16_t port = 443;

  std::vector<RequestRule> rules;
  std::vector<GitGrant> git;
  std::optional<GraphqlGrant> graphql;
  RouteLimits limits;
  /// Host patterns. If there are any, `rules` allow only addresses that one of those hosts has handed out.
  std::vector<std::string> referred_by;
  std::optional<NumberedResource> numbered;

  std::string secret;  ///< Its name; empty for none.
  Auth auth;
  bool client_credentials = false;  ///< The client's own credentials pass.
  bool encoded_slashes = false;
  bool websocket = true;
  bool private_addresses = false;
  bool trusted = false;                ///< Reading from it does not taint the run.
  bool model = false;                  ///< What is sent to it is seen by the model, and has not leaked.
  bool untainted = false;              ///< It closes once the run is tainted.
  std::vector<RequestPattern> expect;  ///< Harmless requests, each with one method and no wildcard.

  Json written;  ///< The table that it was read from.

  [[nodiscard]] bool is_wildcard() const { return host.starts_with("*."); }
  /// Whether it grants a push, a mutation, a method that writes, or raw TCP.
  [[nodiscard]] bool writes() const;
  /// "https://api.github.com", with the port if it is not the scheme's own.
  [[nodiscard]] std::string origin() const;
};

/// Reads one `[[route]]` table. Errors carry their line.
Result<Route> parse_route(const Json& table);
/// Reads a list of them; null is an empty list.
Result<std::vector<Route>> parse_routes(const Json& list);
/// Refuses too many routes, and two schemes on one port of one host. `parse_routes` has done this.
Status check_route_list(const std::vector<Route>& routes);
/// What `parse_routes` reads back as `routes`.
Json routes_to_json(const std::vector<Route>& routes);

/// The names of the calls that traffic becomes. Each has `scheme`, `host`, `port` and `secret` (the name of
/// the credential that it would get, or ""), and the arguments listed here.
namespace route_call {
/// `method`, `path`, `query`, `websocket`, `encoded_slash`; and `params`, `headers` and `body` where a rule
/// looks at them; `referrer` for an address that was handed out, and `page_secret` if as another page.
inline constexpr std::string_view request = "http.request";
inline constexpr std::string_view fetch = "git.fetch";  ///< `repository`.
inline constexpr std::string_view push =
    "git.push";  ///< `repository`, `action`, and `ref` unless it is "advertise".
/// `path`, `operation`, `field`; and `scopes`, the label of those that the document keeps to.
inline constexpr std::string_view field = "graphql.field";
inline constexpr std::string_view connect = "tcp.connect";
}  // namespace route_call

/// How the id of each lowered `forbid` rule starts.
inline constexpr std::string_view forbid_id_prefix = "deny ";

/// The policy document, `{"rules": [...]}`, that allows exactly the calls that `routes` allow.
Json lower_routes(const std::vector<Route>& routes);
/// Rules cannot express limits, `auth` and the like. A change is a narrowing only if the lowered rules narrow
/// and this holds: `after` is `before` with routes left out or limits lowered, apart from what is lowered.
bool keeps_settings(const std::vector<Route>& before, const std::vector<Route>& after);

}  // namespace cofferdam::policy
