#include "config/suggest/request_route.hpp"

#include <algorithm>
#include "base/text/text.hpp"
#include "broker/inspect/git.hpp"
#include "broker/upstream/address.hpp"
#include "config/sections/gate_section.hpp"
#include "config/sections/network_section.hpp"
#include "config/toml_text.hpp"
#include "net/sockets.hpp"

namespace cofferdam::config {
namespace {

constexpr std::size_t max_refusal_text = 2000;

void push_if_new(Json& list, Json item) {
  if (std::ranges::find(list.items(), item) == list.items().end()) list.push(std::move(item));
}

void grant_git(Json& route, const Json& call) {
  const Json& arguments = call["arguments"];
  Json& grant =
      member_or(route, "git", Json::array({Json::object({{"repository", arguments["repository"]}})}))
          .items()
          .front();
  if (call["tool"].text() != policy::route_call::push) return;
  // A push that is refused at its first step has not named its branch yet.
  constexpr std::string_view heads = "refs/heads/";
  const std::string ref = arguments["ref"].is_string() ? arguments["ref"].text() : "agent/*";
  const bool is_branch = ref.starts_with(heads) && !ref.substr(heads.size()).starts_with("refs/");
  push_if_new(member_or(grant, "push", Json::array()), is_branch ? ref.substr(heads.size()) : ref);
  if (arguments["action"] == "delete") grant.set("delete", true);
}

void grant_graphql(Json& route, const Json& arguments) {
  Json& grant = member_or(route, "graphql", Json::object({{"path", arguments["path"]}}));
  push_if_new(member_or(grant, arguments["operation"].text(), Json::array()), arguments["field"]);
}

/// What a git or GraphQL request asked for; empty for any other.
std::string describe_route_call(const Json& call) {
  const Json& arguments = call["arguments"];
  const std::string& tool = call["tool"].text();
  if (tool == policy::route_call::fetch) return "git fetch of " + arguments["repository"].text();
  if (tool == policy::route_call::field)
    return fmt::format("GraphQL {} {}", arguments["operation"].text(), arguments["field"].text());
  if (tool != policy::route_call::push) return "";
  const std::string ref = arguments["ref"].is_string() ? arguments["ref"].text() + " " : "";
  return fmt::format("git {} {}to {}", arguments["action"] == "delete" ? "deletion" : "push", ref,
                     arguments["repository"].text());
}

/// Why not even a person's word gives a route to `host`; empty if it does.
std::string bar_to(const std::string& host, const Config& config) {
  for (const alerts::Canary& canary : config.gate->canaries) {
    if (canary.kind != alerts::CanaryKind::host) continue;
    if (policy::host_matches(host, canary.place) || host.ends_with("." + canary.place))
      return "that is a canary";
  }
  if (broker::is_metadata_name(host)) return "that is a metadata service";
  using enum broker::AddressClass;
  const auto kind = broker::classify_address(host).value_or(global);
  if (kind == global || kind == private_network || kind == loopback) return "";
  return fmt::format("that is a {} address", broker::name_of(kind));
}

const policy::Route* route_to(const policy::Destination& place, const Config& config) {
  for (const policy::Route& route : config.network->broker.routes) {
    if (route.port == place.port && policy::host_matches(route.host, place.host)) return &route;
  }
  return nullptr;
}

/// Why nothing is suggested for a place that the agent chose; empty if something is.
std::string objection_to(const policy::Destination& place, const Config& config) {
  const std::string& host = place.host;
  if (!policy::Host::parse(host)) return "that is no host that a route can name";
  if (std::string bar = bar_to(host, config); !bar.empty()) return bar;
  if (route_to(place, config) != nullptr) return "";
  if (net::is_loopback_host(host))
    return "nothing listens there inside; a route with host = \"localhost\" reaches one port of yours";
  if (!policy::is_address(host) && (!host.contains('.') || broker::is_local_name(host)))
    return "that is no full host name";
  return "";
}

Json bare_route(const policy::Destination& place, const Config& config) {
  Json table = Json::object({{"host", place.host}});
  if (place.scheme != policy::Scheme::https) table.set("scheme", name_of(place.scheme));
  if (place.port != policy::usual_port(place.scheme)) table.set("port", place.port);
  const policy::Route* const known = route_to(place, config);
  for (const char* key :
       {"secret", "auth", "client_credentials", "private", "encoded_slashes", "untainted"}) {
    if (known != nullptr && !known->written[key].is_null()) table.set(key, known->written[key]);
  }
  return table;
}

Refusal make_refusal(std::string_view what, policy::Destination place, std::string why_not,
                     const Config& config) {
  if (why_not.empty()) why_not = objection_to(place, config);
  if (why_not.empty() && what.size() > max_refusal_text) why_not = "it is too long to be a rule";
  if (why_not.empty() && what.contains("[secret ")) why_not = "it carried a secret";
  return {.what = printable(what, max_refusal_text),
          .why_not = printable(why_not, 300),
          .route = why_not.empty() ? bare_route(place, config) : Json(),
          .destination = std::move(place)};
}

/// The fields of a GraphQL request, or the call of a git request; nothing for any other.
std::optional<RouteCalls> calls_within(const events::Request& request,
                                       const Result<policy::RequestTarget>& target,
                                       const BranchGuess& guess) {
  namespace call = policy::route_call;
  if (!request.calls.items().empty()) return RouteCalls{std::string(call::field), request.calls.items()};
  RouteCalls calls{request.call["tool"].text(), {request.call["arguments"]}};
  if (describe_route_call(request.call).empty()) {
    // The broker looks for git only at a host that has a grant for it.
    const auto git = target ? broker::recognise_git(request.method, *target) : std::nullopt;
    if (!git) return std::nullopt;
    const bool pushes =
        git->step == broker::GitRequest::Step::list_for_push || git->step == broker::GitRequest::Step::push;
    calls = {std::string(pushes ? call::push : call::fetch),
             {Json::object({{"repository", git->repository}})}};
    if (pushes) calls.arguments.front().set("action", "advertise");
  }
  Json& arguments = calls.arguments.front();
  const std::string branch = calls.tool == call::push && arguments["ref"].is_null() && guess ? guess() : "";
  if (!branch.empty()) arguments.set("ref", "refs/heads/" + branch);
  return calls;
}

Json call_of(const RouteCalls& calls, const Json& arguments) {
  return Json::object({{"tool", calls.tool}, {"arguments", arguments}});
}

}  // namespace

bool Refusal::is_allowed_by(const policy::RouteTable& routes) const {
  if (is_look_up) {
    return std::ranges::any_of(routes.routes(), [&](const policy::Route& known) {
      return policy::host_matches(known.host, destination.host);
    });
  }
  if (route.is_null()) return false;
  if (needs.empty()) return !routes.serving(destination).empty();
  return std::ranges::any_of(needs, [&](const RouteCalls& calls) {
    return routes.decide(destination, calls.tool, calls.arguments, false).route != nullptr;
  });
}

Refusal refusal_of(const events::Request& request, const Config& config, const BranchGuess& guess) {
  const policy::Destination place{request.scheme == "http" ? policy::Scheme::http : policy::Scheme::https,
                                  request.host, static_cast<std::uint16_t>(request.port)};
  const std::string target = request.path + (request.query.empty() ? "" : "?" + request.query);
  const std::string pattern = request.method + " " + target;
  const auto parsed = policy::RequestTarget::parse(target);
  const std::optional<RouteCalls> calls = calls_within(request, parsed, guess);
  std::vector<std::string> asked;
  if (calls) {
    for (const Json& arguments : calls->arguments)
      asked.push_back(describe_route_call(call_of(*calls, arguments)));
  }
  const std::string what =
      calls ? fmt::format("{} at {}", join(asked, ", "), place.authority())
            : fmt::format("{} {}://{}{}", request.method, request.scheme, place.authority(), target);

  std::string why_not;
  if (request.code != "not_allowed" && request.code != "no_route") {
    why_not = request.reason.empty() ? "it was malformed" : request.reason;
    if (request.hint == "private = true")
      why_not += "; give its route `private = true`, or allow it again with --private";
  } else if ((calls ? what : pattern).contains('*')) {
    why_not = "as a pattern it would allow more than itself";
  } else if (!parsed || !policy::RequestPattern::parse(pattern)) {
    why_not = "no pattern can express it";
  } else if (!calls && request.method == "POST" && lower(request.path).ends_with("graphql")) {
    why_not = "its fields could not be read, and the path alone would allow every mutation";
  }
  Refusal refusal = make_refusal(what, place, std::move(why_not), config);
  if (refusal.route.is_null()) return refusal;
  if (!calls || calls->tool == policy::route_call::field) {
    refusal.needs.push_back({std::string(policy::route_call::request),
                             {policy::request_arguments(request.method, *parsed, request.websocket)}});
  }
  if (parsed->has_encoded_slash) refusal.route.set("encoded_slashes", true);
  if (!calls) {
    refusal.route.set("allow", Json::array({pattern}));
    return refusal;
  }
  for (const Json& arguments : calls->arguments) {
    calls->tool == policy::route_call::field ? grant_graphql(refusal.route, arguments)
                                             : grant_git(refusal.route, call_of(*calls, arguments));
  }
  refusal.needs.push_back(*calls);
  return refusal;
}

Refusal refusal_of(const events::Connection& connection, const Config& config) {
  using enum policy::Scheme;
  const auto port = static_cast<std::uint16_t>(connection.port);
  const policy::Destination place{connection.protocol == "tls" || port == 443 ? https
                                  : port == 80                                ? http
                                                                              : tcp,
                                  connection.host.empty() ? connection.address : connection.host, port};
  std::string why_not = objection_to(place, config);
  if (why_not.empty() && connection.protocol == "udp") why_not = "UDP has no routes";
  if (why_not.empty() && (route_to(place, config) != nullptr || port == 0))
    why_not = connection.reason.empty() ? "it broke off" : connection.reason;
  Refusal refusal =
      make_refusal(fmt::format("{} to {}", connection.protocol, policy::format_authority(place.host, port)),
                   place, std::move(why_not), config);
  if (!refusal.route.is_null() && place.scheme != tcp) refusal.route.set("allow", Json::array({all_reading}));
  return refusal;
}

Refusal refusal_of(const events::Dns& look_up, const Config& config) {
  Refusal refusal = make_refusal("a look-up of " + look_up.name, {.host = look_up.name}, "", config);
  refusal.is_look_up = true;
  if (!refusal.route.is_null()) refusal.route.set("allow", Json::array({all_reading}));
  return refusal;
}

Result<Json> route_for_words(std::string_view words, const Config& config) {
  const auto wrong = [&](std::string_view cause) {
    return bad_input("\"{}\": {}; write a request like \"GET https://docs.corp.test/guide/**\"",
                     printable(words, 200), cause);
  };
  std::string_view address = trim(words);
  if (address.size() > max_refusal_text)
    return wrong(fmt::format("it is longer than {} bytes", max_refusal_text));
  std::string_view methods;
  if (const std::size_t space = address.find(' '); space != std::string_view::npos) {
    methods = address.substr(0, space);
    address = trim(address.substr(space));
  }
  address = address.substr(0, address.find('#'));  // No client sends that part.
  policy::Destination place;
  if (const std::size_t end = address.find("://"); end < address.find('/')) {
    const std::string scheme = lower(address.substr(0, end));
    if (scheme != "https" && scheme != "http" && scheme != "tcp")
      return wrong("the scheme must be https, http or tcp");
    place.scheme = scheme == "https"  ? policy::Scheme::https
                   : scheme == "http" ? policy::Scheme::http
                                      : policy::Scheme::tcp;
    address.remove_prefix(end + 3);
  }
  const std::string_view server = address.substr(0, address.find_first_of("/?"));
  const std::string_view target = address.substr(server.size());
  if (server.contains('@')) return bad_input("the address holds a user's name or a password; leave that out");
  // A stand-in label lets a wildcard be read as any other name.
  const bool is_wildcard = server.starts_with("*.");
  const auto authority =
      policy::Authority::parse(is_wildcard ? fmt::format("x{}", server.substr(1)) : std::string(server));
  if (!authority) return wrong(authority.error().message);
  place.host = authority->host.text();
  if (place.host != "localhost" && !place.host.contains('.') && !place.host.contains(':') &&
      server == trim(words))
    return wrong("it has no address");
  if (is_wildcard) place.host.front() = '*';
  place.port = authority->port.value_or(policy::usual_port(place.scheme));
  Json table = bare_route(place, config);
  if (place.scheme == policy::Scheme::tcp) {
    if (!methods.empty() || !target.empty() || !authority->port)
      return wrong("raw TCP takes a host and a port, and no more");
  } else {
    const std::string path =
        target.empty() ? "/**?*" : fmt::format("{}{}", target.starts_with('?') ? "/" : "", target);
    table.set("allow", Json::array({fmt::format("{} {}", methods.empty() ? "GET|HEAD" : methods, path)}));
    if (lower(path).contains("%2f")) table.set("encoded_slashes", true);
  }
  const auto route = policy::parse_route(table);
  if (!route) return wrong(route.error().message);
  TRY(check_grantable(*route, config));
  return table;
}

Status check_grantable(const policy::Route& route, const Config& config) {
  const std::string bar = bar_to(route.host, config);
  return bar.empty() ? Status() : refuse("{} cannot be allowed: {}", route.origin(), bar);
}

void merge_route(Json& routes, const Json& route) {
  const auto takes = [&](const Json& known) {
    const bool has_other_graphql = !known["graphql"].is_null() && !route["graphql"].is_null() &&
                                   known["graphql"]["path"] != route["graphql"]["path"];
    return known["host"] == route["host"] && known["scheme"] == route["scheme"] &&
           known["port"] == route["port"] && !has_other_graphql;
  };
  const auto known = std::ranges::find_if(routes.items(), takes);
  if (known == routes.items().end()) {
    routes.push(route);
    return;
  }
  if (route["encoded_slashes"].is_true()) known->set("encoded_slashes", true);
  for (const Json& pattern : route["allow"].items())
    push_if_new(member_or(*known, "allow", Json::array()), pattern);
  for (const Json& grant : route["git"].items()) push_if_new(member_or(*known, "git", Json::array()), grant);
  for (const auto& [operation, fields] : route["graphql"].members()) {
    for (const Json& field : fields.items())
      grant_graphql(
          *known,
          Json::object({{"path", route["graphql"]["path"]}, {"operation", operation}, {"field", field}}));
  }
}

}  // namespace cofferdam::config
