// Reads [[route]] tables.
#include <algorithm>

#include "base/json/fields.hpp"
#include "base/text/text.hpp"
#include "net/http/headers.hpp"
#include "policy/routes/graphql_scopes.hpp"
#include "policy/routes/names.hpp"
#include "policy/routes/route.hpp"
#include "policy/rules/policy.hpp"
#include "policy/rules/stray_text.hpp"

namespace cofferdam::policy {
namespace {

/// The items of a list, or the value alone.
std::vector<Json> route_items(const Json& value) {
  if (value.is_null()) return {};
  return value.is_array() ? value.items() : std::vector<Json>{value};
}

Result<RequestPattern> read_request_pattern(const Json& value, std::string_view key) {
  if (!value.is_string()) {
    return bad_value(value, "`{}` takes patterns such as \"GET /user\", not {}", key, value.type_name());
  }
  TRY(check_name(trim(value.text()), value));
  auto pattern = RequestPattern::parse(value.text());
  if (pattern) return pattern;
  return bad_value(value, "\"{}\" in `{}`: {}", printable(value.text(), 200), key, pattern.error().message);
}

/// Joins the short form from `args` and the JSON Schema, either of which may be null.
Json join_route_conditions(Json short_form, const Json& schema) {
  if (schema.is_null()) return short_form;
  if (!short_form.is_null() && !short_form.is_object())
    return Json::object({{"one_of", Json::array({short_form})}, {"schema", schema}});
  return short_form.set("schema", schema);
}

Status check_each_name(const Json& names) {
  for (const Json& name : route_items(names)) TRY(check_name(name.text(), name));
  return {};
}

/// Rules see the names of headers in one spelling, so a condition on any other would never apply.
Status check_header_names(const Json& short_form, const Json& schema) {
  std::vector<Json::Member> names = short_form["fields"].members();
  names.insert(names.end(), schema["properties"].members().begin(), schema["properties"].members().end());
  for (const Json& name : schema["required"].items()) names.emplace_back(name.text(), name);
  for (const auto& [name, where] : names) {
    const std::string seen = replace_all(lower(name), "_", "-");
    if (seen != name)
      return bad_value(where, "write the header `{}` as `{}`", printable(name, 80), printable(seen, 80));
  }
  return {};
}

Result<RequestRule> read_request_rule(const Json& table) {
  Fields fields(table, "[[route.rules]]");
  Fields args(fields.value("args"), "`args` of [[route.rules]]");
  RequestRule rule;
  rule.forbids = fields.choice("effect", {"allow", "forbid"}) == "forbid";
  fields.required_text("request");
  rule.query = join_route_conditions(args.value("query"), fields.value("query"));
  rule.headers = join_route_conditions(args.value("headers"), fields.value("headers"));
  rule.body = join_route_conditions(args.value("body"), fields.value("body"));
  rule.reason = fields.text("reason").value_or("");
  TRY(fields.finish());
  TRY(args.finish());
  TRY(check_header_names(table["args"]["headers"], table["headers"]));
  rule.request = TRY(read_request_pattern(table["request"], "request"));
  if (!rule.query.is_null() && !rule.request.query) rule.request.query = "*";
  return rule;
}

Result<GitGrant> read_git_grant(const Json& table) {
  Fields fields(table, "[[route.git]]");
  GitGrant grant;
  for (const char* key : {"repository", "push"}) TRY(check_each_name(table[key]));
  grant.repository = fields.required_text("repository");
  for (const std::string& ref : fields.texts("push")) {
    if (ref.empty() || ref.find_first_of(" \t\n:?[\\^~") != std::string::npos) {
      fields.reject("push", fmt::format("holds \"{}\", which is no branch or ref", printable(ref, 80)));
    }
    grant.push.push_back(ref.starts_with("refs/") ? ref : "refs/heads/" + ref);
  }
  grant.may_delete = fields.flag("delete").value_or(false);
  if (grant.repository.starts_with('/')) grant.repository.erase(0, 1);
  if (grant.repository.ends_with(".git")) grant.repository.resize(grant.repository.size() - 4);
  const auto target = RequestTarget::parse("/" + grant.repository);
  if (!target || !target->query.empty() || target->path.ends_with('/')) {
    fields.reject("repository", "must be a path such as \"acme/app\"");
  }
  TRY(fields.finish());
  grant.repository = target->path.substr(1);
  return grant;
}

Result<GraphqlGrant> read_graphql_grant(const Json& table) {
  Fields fields(table, "[route.graphql]");
  for (const char* key : {"path", "query", "mutation", "subscription"}) TRY(check_each_name(table[key]));
  GraphqlGrant grant{fields.text("path").value_or("/graphql"), fields.texts("query"),
                     fields.texts("mutation"), fields.texts("subscription")};
  const auto target = RequestTarget::parse(grant.path);
  if (!target || target->path != grant.path || grant.path.contains('*')) {
    fields.reject("path", "must be a plain path such as \"/graphql\"");
  }
  const Json& scopes = fields.value("scopes");
  TRY(fields.finish());
  if (!scopes.is_null()) grant.scopes = TRY(read_graphql_scopes(scopes));
  return grant;
}

Result<NumberedResource> read_numbered_resource(const Json& table) {
  Fields fields(table, "[route.numbered]");
  const auto target = RequestTarget::parse(fields.required_text("path"));
  if (!target || !target->query.empty() || target->path.contains('*') || target->path.ends_with('/'))
    fields.reject("path", "must be a plain path such as \"/projects/app\"");
  std::vector<std::string> names = fields.texts("fields");
  TRY(fields.finish());
  return NumberedResource{target->path, std::move(names)};
}

std::optional<Auth> parse_route_auth(std::string_view text) {
  Auth auth;
  if (text == "bearer") return auth;
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos || printable(text) != text) return std::nullopt;
  const std::string_view kind = text.substr(0, colon);
  const std::string_view rest = text.substr(colon + 1);
  const auto scope = split(rest, '/');
  if (kind == "basic" && !rest.contains(':')) {
    auth.kind = Auth::Kind::basic;
    auth.user = rest;
  } else if (kind == "header") {
    const std::size_t end = rest.find(':');
    auth.header = rest.substr(0, end);
    auth.prefix = end == std::string_view::npos ? "" : rest.substr(end + 1);
    for (const std::string_view framing :
         {"host", "content-length", "transfer-encoding", "connection", "upgrade"}) {
      if (equal_ignoring_case(auth.header, framing)) return std::nullopt;
    }
    if (!net::is_http_token(auth.header)) return std::nullopt;
  } else if (kind == "aws-sigv4" && scope.size() == 2 && std::ranges::all_of(scope, net::is_http_token)) {
    auth.kind = Auth::Kind::aws_sigv4;
    auth.region = scope[0];
    auth.service = scope[1];
  } else {
    return std::nullopt;
  }
  return auth;
}

void read_route_destination(Fields& fields, Route& route) {
  const std::string scheme = fields.choice("scheme", {"https", "http", "tcp"}).value_or("https");
  route.scheme = scheme == "https" ? Scheme::https : scheme == "http" ? Scheme::http : Scheme::tcp;
  route.port =
      static_cast<std::uint16_t>(fields.integer("port", 1, 65535).value_or(usual_port(route.scheme)));
  if (route.port == 0) fields.reject("port", "is required with scheme = \"tcp\"");

  const std::string written = fields.required_text("host");
  const auto host = parse_host_pattern(written);
  if (host) {
    route.host = *host;
  } else if (written.contains('/') || written.contains(':')) {
    fields.reject(
        "host", "must be a bare name such as \"api.corp.test\"; `scheme`, `port` and `allow` take the rest");
  } else {
    fields.reject("host", fmt::format("is wrong: {}", host.error().message));
  }
  if (route.host == "0.0.0.0" || route.host == "::")
    fields.reject("host", "names no machine; write \"localhost\"");
  if (route.scheme == Scheme::tcp && route.is_wildcard()) {
    fields.reject("host",
                  "cannot be a wildcard for raw TCP, where a client does not say which name it meant");
  }
}

void read_route_credential(Fields& fields, Route& route) {
  route.secret = fields.text("secret").value_or("");
  route.client_credentials = fields.flag("client_credentials").value_or(false);
  if (const auto written = fields.text("auth")) {
    const auto auth = parse_route_auth(*written);
    if (!auth) fields.reject("auth", "must be bearer, basic:USER, header:NAME or aws-sigv4:REGION/SERVICE");
    if (route.secret.empty()) fields.reject("auth", "needs a `secret` to send");
    route.auth = auth.value_or(Auth());
  }
  if (route.secret.empty()) return;
  if (route.scheme != Scheme::https)
    fields.reject("secret", "needs HTTPS: a credential goes only to a verified server");
  if (route.client_credentials) fields.reject("client_credentials", "cannot be combined with `secret`");
}

void read_route_limits(Fields& fields, RouteLimits& limits) {
  limits.requests = fields.integer("max_requests", 0, INT64_MAX);
  limits.sent = fields.size("max_sent");
  const auto rate = fields.text("rate");
  if (!rate) return;
  const auto parts = split(*rate, '/');
  const auto count = parts.size() == 2 ? parse_int(parts[0]) : std::nullopt;
  if (!count || *count < 1 || (parts[1] != "s" && parts[1] != "m" && parts[1] != "h")) {
    fields.reject("rate", "must look like \"10/s\", \"100/m\" or \"1000/h\"");
    return;
  }
  const Millis period = std::chrono::seconds(parts[1] == "s" ? 1 : parts[1] == "m" ? 60 : 3600);
  limits.rate = {static_cast<std::uint64_t>(*count), period};
}

void read_route_referrers(Fields& fields, Route& route) {
  const Json& written = fields.value("referred_by");
  if (written.is_null()) return;
  for (const Json& item : route_items(written)) {
    const auto host = parse_host_pattern(item.text());
    if (!host) fields.reject("referred_by", "takes bare names such as \"api.corp.test\"");
    route.referred_by.push_back(host.value_or(""));
  }
  if (route.referred_by.empty()) fields.reject("referred_by", "must name a host");
  for (const std::string_view key : {"git", "graphql", "expect"}) {
    if (!fields.value(key).is_null()) fields.reject(key, "cannot be combined with `referred_by`");
  }
}

Status read_route_grants(const Json& table, Route& route) {
  for (const std::string_view key : {"allow", "deny"}) {
    for (const Json& item : route_items(table[key])) {
      route.rules.push_back({.forbids = key == "deny", .request = TRY(read_request_pattern(item, key))});
    }
  }
  for (const Json& item : route_items(table["rules"])) route.rules.push_back(TRY(read_request_rule(item)));
  for (const Json& item : route_items(table["git"])) route.git.push_back(TRY(read_git_grant(item)));
  if (!table["graphql"].is_null()) route.graphql = TRY(read_graphql_grant(table["graphql"]));
  if (!table["numbered"].is_null()) route.numbered = TRY(read_numbered_resource(table["numbered"]));
  for (const Json& item : route_items(table["expect"])) {
    const RequestPattern& request = route.expect.emplace_back(TRY(read_request_pattern(item, "expect")));
    if (request.methods.size() != 1 || request.writes() || request.text().contains('*')) {
      return bad_value(item, "`expect` takes one GET, HEAD or OPTIONS request with no wildcard");
    }
  }
  return {};
}

}  // namespace

Result<Route> parse_route(const Json& table) {
  Fields fields(table, "[[route]]");
  Route route{.name = fields.text("name").value_or(""), .written = table};
  read_route_destination(fields, route);
  read_route_credential(fields, route);
  read_route_limits(fields, route.limits);
  read_route_referrers(fields, route);
  route.encoded_slashes = fields.flag("encoded_slashes").value_or(false);
  route.websocket = fields.flag("websocket").value_or(true);
  route.private_addresses = fields.flag("private").value_or(false);
  route.trusted = fields.flag("trusted").value_or(false);
  route.model = fields.flag("model").value_or(false);
  route.untainted = fields.flag("untainted").value_or(false);
  for (const std::string_view key :
       {"allow", "deny", "rules", "git", "graphql", "expect", "referred_by", "numbered"}) {
    if (!fields.value(key).is_null() && route.scheme == Scheme::tcp) {
      fields.reject(key, "cannot apply to raw TCP, which is not inspected");
    }
  }
  TRY(fields.finish());
  TRY(read_route_grants(table, route));

  // Patterns always compile, and the broker compiles them while the sandbox is built. Conditions may not.
  if (!table["rules"].is_null()) {
    auto compiled = Policy::parse(lower_routes({route}));
    if (!compiled && compiled.error().line == 0) compiled.error().line = table["rules"].line();
    if (!compiled) return Failure(compiled.error().within(fmt::format("the rules of {}", route.origin())));
  }
  return route;
}

Result<std::vector<Route>> parse_routes(const Json& list) {
  if (!list.is_null() && !list.is_array())
    return bad_value(list, "write each route as [[route]], with two brackets");
  std::vector<Route> routes;
  for (const Json& table : list.items()) routes.push_back(TRY(parse_route(table)));
  TRY(check_route_list(routes));
  return routes;
}

}  // namespace cofferdam::policy
