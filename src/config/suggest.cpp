#include "config/suggest.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "broker/address.hpp"
#include "config/gate_section.hpp"
#include "config/network_section.hpp"
#include "config/toml_text.hpp"
#include "policy/route_names.hpp"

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
  started_ |= event.kind == "gate";
  // The gate's own probes are no refusals. It makes no calls, and a hook or a gateway has no gate.
  if ((!started_ && event.kind != "call") || event.fields["decision"].text() != "deny") return;
  if (event.kind == "request") add_request(event.fields);
  if (event.kind == "connection") add_connection(event.fields);
  if (event.kind == "dns") add_name(event.fields);
  if (event.kind == "call") add_call(event.fields);
}

bool Suggestions::note(std::string_view what, const Json& fields, std::string_view why_not) {
  const std::int64_t count = fields["count"].to_int().value_or(1);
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

void Suggestions::add_request(const Json& fields) {
  const std::string& code = fields["code"].text();
  // A client that is told this goes on without the upgrade.
  if (code == "websocket_off") return;
  const Place place{fields["scheme"].text(), fields["host"].text(), fields["port"].to_int().value_or(0)};
  const std::string target =
      fields["path"].text() + (fields["query"].text().empty() ? "" : "?" + fields["query"].text());
  const std::string pattern = fields["method"].text() + " " + target;
  const std::string call = describe_route_call(fields["call"]);
  const std::string server = policy::format_authority(place.host, static_cast<std::uint16_t>(place.port),
                                                      place.scheme == "http" ? 80 : 443);

  std::string why_not = objection(place.host);
  if (code != "not_allowed" && code != "no_route")
    why_not = fields["reason"].is_string() ? fields["reason"].text() : "it was malformed";
  if (why_not.empty() && (call.empty() ? pattern : call).contains('*'))
    why_not = "as a pattern it would allow more than itself";
  if (why_not.empty() && !policy::RequestPattern::parse(pattern)) why_not = "no pattern can express it";
  const std::string what =
      call.empty() ? fmt::format("{} {}://{}{}", fields["method"].text(), place.scheme, server, target)
                   : fmt::format("{} at {}", call, server);
  if (!note(what, fields, why_not)) return;
  Json& route = route_for(place);
  if (call.empty()) {
    push_if_new(member_or(route, "allow", Json::array()), pattern);
  } else if (fields["call"]["tool"].text() == policy::route_call::field) {
    grant_graphql(route, fields["call"]["arguments"]);
  } else {
    grant_git(route, fields["call"]);
  }
}

void Suggestions::add_connection(const Json& fields) {
  const std::string& protocol = fields["protocol"].text();
  const std::string& host = fields[fields["host"].text().empty() ? "address" : "host"].text();
  const std::int64_t port = fields["port"].to_int().value_or(0);
  std::string why_not = objection(host);
  if (why_not.empty() && protocol == "udp") why_not = "UDP has no routes";
  const bool port_is_routed =
      std::ranges::any_of(config_.network->broker.routes, [&](const policy::Route& route) {
        return route.port == port && policy::host_matches(route.host, host);
      });
  if (why_not.empty() && (port_is_routed || port == 0))
    why_not = fields["reason"].is_string() ? fields["reason"].text() : "it broke off";
  const std::string what =
      fmt::format("{} to {}", protocol, policy::format_authority(host, static_cast<std::uint16_t>(port)));
  if (!note(what, fields, why_not)) return;
  route_for({protocol == "tls" || port == 443 ? "https" : port == 80 ? "http" : "tcp", host, port});
}

void Suggestions::add_name(const Json& fields) {
  const std::string& name = fields["name"].text();
  if (is_routed(name)) return;
  std::string why_not = objection(name);
  if (why_not.empty() && (name.ends_with(".arpa") || !name.contains('.')))
    why_not = "that is no full host name";
  if (why_not.empty() && (name.starts_with("metadata.") || name.starts_with("instance-data")))
    why_not = "that is a metadata service";
  if (note("a look-up of " + name, fields, why_not)) route_for({"https", name, 443});
}

void Suggestions::add_call(const Json& fields) {
  const std::string& rule = fields["rule"].text();
  const std::string what = fmt::format("the call {} {}", fields["tool"].text(), fields["arguments"].dump());
  if (note(what, fields, rule.empty() ? "" : fmt::format("the rule {} decided it", rule))) {
    calls_.push_back({fields["tool"].text(), fields["arguments"]});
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
