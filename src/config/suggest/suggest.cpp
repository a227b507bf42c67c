#include "config/suggest/suggest.hpp"

#include <algorithm>

#include "base/text/text.hpp"
#include "broker/upstream/address.hpp"
#include "config/sections/gate_section.hpp"
#include "config/sections/network_section.hpp"
#include "config/toml_text.hpp"
#include "ledger/events/run.hpp"
#include "policy/routes/names.hpp"

namespace cofferdam::config {
namespace {

constexpr std::size_t max_refusal_text = 2000;

Json& member_or(Json& table, std::string_view key, Json empty) {
  if (table.find(key) == nullptr) table.set(key, std::move(empty));
  return *table.find(key);
}

void push_if_new(Json& list, Json item) {
  if (std::ranges::find(list.items(), item) == list.items().end()) list.push(std::move(item));
}

void grant_git(Json& route, const Json& call) {
  const Json& arguments = call["arguments"];
  std::vector<Json>& grants = member_or(route, "git", Json::array()).items();
  auto grant = std::ranges::find_if(
      grants, [&](const Json& each) { return each["repository"] == arguments["repository"]; });
  if (grant == grants.end())
    grant = grants.insert(grant, Json::object({{"repository", arguments["repository"]}}));
  if (call["tool"].text() != policy::route_call::push) return;
  // A push that is refused at its first step has not named its branch yet.
  constexpr std::string_view heads = "refs/heads/";
  const std::string ref = arguments["ref"].is_string() ? arguments["ref"].text() : "agent/*";
  const bool is_branch = ref.starts_with(heads) && !ref.substr(heads.size()).starts_with("refs/");
  push_if_new(member_or(*grant, "push", Json::array()), is_branch ? ref.substr(heads.size()) : ref);
  if (arguments["action"] == "delete") grant->set("delete", true);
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

}  // namespace

void Suggestions::add(const ledger::Event& event) {
  started_ |= event.is<events::Gate>();
  // The gate's own probes are no refusals. It makes no calls, and a hook or a gateway has no gate.
  if ((!started_ && !event.is<events::Call>()) || event.decision() != events::Decision::deny) return;
  if (event.is_folded() && !event.is<events::MessageRefused>()) left_out_ += event.count();
  if (const auto request = event.as<events::Request>()) add_request(*request, event.count());
  if (const auto connection = event.as<events::Connection>()) add_connection(*connection, event.count());
  if (const auto dns = event.as<events::Dns>()) add_name(dns->name, event.count());
  if (const auto call = event.as<events::Call>()) add_call(*call, event.count());
}

bool Suggestions::note(std::string_view what, std::int64_t count, std::string_view why_not) {
  const std::string shown = printable(what, max_refusal_text);
  if (const auto known = std::ranges::find(refusals_, shown, &Refusal::what); known != refusals_.end()) {
    known->count += count;
    return false;
  }
  if (refusals_.size() == max_refusals) {
    left_out_ += count;
    return false;
  }
  if (why_not.empty() && what.size() > max_refusal_text) why_not = "it is too long to be a rule";
  if (why_not.empty() && what.contains("[secret ")) why_not = "it carried a secret";
  refusals_.push_back({shown, count, printable(why_not, 300)});
  return why_not.empty();
}

std::string Suggestions::objection(const std::string& host) const {
  if (!policy::Host::parse(host)) return "that is no host that a route can name";
  for (const alerts::Canary& canary : config_.gate->canaries) {
    if (canary.kind != alerts::CanaryKind::host) continue;
    if (host == canary.place || host.ends_with("." + canary.place)) return "that is a canary";
  }
  using enum broker::AddressClass;
  const auto kind = broker::classify_address(host).value_or(global);
  if (kind == loopback)
    return "nothing listens there inside; a route with host = \"localhost\" reaches one port of yours";
  if (kind != global && kind != private_network)
    return fmt::format("that is a {} address", broker::name_of(kind));
  return "";
}

bool Suggestions::is_routed(const std::string& host) const {
  return std::ranges::any_of(config_.network->broker.routes, [&](const policy::Route& route) {
    return policy::host_matches(route.host, host);
  });
}

Json& Suggestions::route_for(const Place& place) {
  Json table = Json::object({{"host", place.host}});
  if (place.scheme != "https") table.set("scheme", place.scheme);
  if (place.scheme == "tcp" || place.port != (place.scheme == "http" ? 80 : 443))
    table.set("port", place.port);
  for (Json& known : routes_) {
    if (known["host"] == table["host"] && known["scheme"] == table["scheme"] &&
        known["port"] == table["port"])
      return known;
  }
  for (const policy::Route& route : config_.network->broker.routes) {
    if (route.port != place.port || !policy::host_matches(route.host, place.host)) continue;
    for (const char* key :
         {"secret", "auth", "client_credentials", "private", "encoded_slashes", "untainted"}) {
      if (!route.written[key].is_null()) table.set(key, route.written[key]);
    }
    break;
  }
  return routes_.emplace_back(std::move(table));
}

void Suggestions::add_request(const events::Request& request, std::int64_t count) {
  const std::string& code = request.code;
  // A client that is told this goes on without the upgrade.
  if (code == "websocket_off") return;
  const Place place{request.scheme, request.host, request.port};
  const std::string target = request.path + (request.query.empty() ? "" : "?" + request.query);
  const std::string pattern = request.method + " " + target;
  const std::string call = describe_route_call(request.call);
  const std::string server = policy::format_authority(place.host, static_cast<std::uint16_t>(place.port),
                                                      place.scheme == "http" ? 80 : 443);

  std::string why_not = objection(place.host);
  if (code != "not_allowed" && code != "no_route")
    why_not = request.reason.empty() ? "it was malformed" : request.reason;
  if (why_not.empty() && (call.empty() ? pattern : call).contains('*'))
    why_not = "as a pattern it would allow more than itself";
  if (why_not.empty() && !policy::RequestPattern::parse(pattern)) why_not = "no pattern can express it";
  const std::string what = call.empty()
                               ? fmt::format("{} {}://{}{}", request.method, place.scheme, server, target)
                               : fmt::format("{} at {}", call, server);
  if (!note(what, count, why_not)) return;
  Json& route = route_for(place);
  if (call.empty()) {
    push_if_new(member_or(route, "allow", Json::array()), pattern);
  } else if (request.call["tool"].text() == policy::route_call::field) {
    grant_graphql(route, request.call["arguments"]);
  } else {
    grant_git(route, request.call);
  }
}

void Suggestions::add_connection(const events::Connection& connection, std::int64_t count) {
  const std::string& protocol = connection.protocol;
  const std::string& host = connection.host.empty() ? connection.address : connection.host;
  const std::int64_t port = connection.port;
  std::string why_not = objection(host);
  if (why_not.empty() && protocol == "udp") why_not = "UDP has no routes";
  const bool port_is_routed =
      std::ranges::any_of(config_.network->broker.routes, [&](const policy::Route& route) {
        return route.port == port && policy::host_matches(route.host, host);
      });
  if (why_not.empty() && (port_is_routed || port == 0))
    why_not = connection.reason.empty() ? "it broke off" : connection.reason;
  const std::string what =
      fmt::format("{} to {}", protocol, policy::format_authority(host, static_cast<std::uint16_t>(port)));
  if (!note(what, count, why_not)) return;
  route_for({protocol == "tls" || port == 443 ? "https" : port == 80 ? "http" : "tcp", host, port});
}

void Suggestions::add_name(const std::string& name, std::int64_t count) {
  if (is_routed(name)) return;
  std::string why_not = objection(name);
  if (why_not.empty() && (name.ends_with(".arpa") || !name.contains('.')))
    why_not = "that is no full host name";
  if (why_not.empty() && (name.starts_with("metadata.") || name.starts_with("instance-data")))
    why_not = "that is a metadata service";
  if (note("a look-up of " + name, count, why_not)) route_for({"https", name, 443});
}

void Suggestions::add_call(const events::Call& call, std::int64_t count) {
  const std::string& rule = call.rule;
  const std::string what = fmt::format("the call {} {}", call.tool, call.arguments.dump());
  if (note(what, count, rule.empty() ? "" : fmt::format("the rule {} decided it", rule))) {
    calls_.push_back({call.tool, call.arguments});
  }
}

Json Suggestions::routes() const {
  Json list = Json::array();
  for (Json route : routes_) {
    const bool grants = route["scheme"] == "tcp" || !route["git"].is_null() || !route["graphql"].is_null();
    if (!grants) member_or(route, "allow", Json::array());
    list.push(std::move(route));
  }
  return list;
}

std::string routes_as_toml(const Json& routes) {
  std::vector<std::string> tables;
  for (const Json& route : routes.items()) {
    std::string text = toml_table("[[route]]", route);
    if (route["allow"] == Json::array()) {
      text.insert(text.size() - 1,
                  "  # the next run will name the requests; \"GET /**?*\" allows all reading");
    }
    if (route["scheme"] == "tcp") text += "# Raw TCP is not inspected: anything can leave through it.\n";
    tables.push_back(std::move(text));
  }
  return join(tables, "\n");
}

}  // namespace cofferdam::config
