// Turns routes into rules.
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "policy/routes/graphql_scopes.hpp"
#include "policy/routes/names.hpp"
#include "policy/routes/route.hpp"

namespace cofferdam::policy {
namespace {

std::string route_literal_regex(char c) {
  return std::string_view("\\^$.|?*+()[]{}").contains(c) ? std::string{'\\', c} : std::string(1, c);
}

/// "%2[fF]" for a slash.
std::string route_escape_regex(char c) {
  std::string regex = "%";
  for (const char digit : to_hex({&c, 1})) {
    regex +=
        digit <= '9' ? std::string(1, digit) : std::string{'[', digit, static_cast<char>(digit - 32), ']'};
  }
  return regex;
}

/// How a pattern's characters are read in one part of a URL.
struct UrlGlob {
  std::string_view star;        ///< The characters that `*` takes.
  std::string_view delimiters;  ///< Those whose meaning changes when they are escaped.
};

/// A server takes "@" and "%40" for the same, so a pattern takes both.
std::string url_glob_regex(std::string_view glob, const UrlGlob& part) {
  std::string regex;
  for (std::size_t at = 0; at < glob.size(); ++at) {
    if (glob.substr(at, 2) == "**") {
      regex += ".*";
      ++at;
    } else if (glob[at] == '*') {
      // "/users/*" does not take "/users/", which lists them all.
      const bool whole_segment =
          at > 1 && glob[at - 1] == '/' && (at + 1 == glob.size() || glob[at + 1] == '/');
      regex += fmt::format("{}{}", part.star, whole_segment ? '+' : '*');
    } else {
      const bool escaped = glob[at] == '%';
      const char c = escaped ? from_hex(glob.substr(at + 1, 2)).value_or("%").front() : glob[at];
      if (escaped) at += 2;
      if (is_unreserved(c) || (!escaped && part.delimiters.contains(c))) {
        regex += route_literal_regex(c);
      } else if (part.delimiters.contains(c) || c == '%' || c <= ' ' || c >= '\x7f') {
        regex += route_escape_regex(c);
      } else {
        regex += fmt::format("({}|{})", route_literal_regex(c), route_escape_regex(c));
      }
    }
  }
  return regex;
}

/// No request holds a newline, but the prover does not know that: `**` must take all that `*` does.
Json route_regex(const std::string& regex) {
  return Json::object({{"regex", "(?s)" + regex}});
}

/// Any of some names, in which `*` takes any characters.
Json route_names_condition(const std::vector<std::string>& globs) {
  std::vector<std::string> choices;
  for (const std::string& glob : globs) {
    std::string& regex = choices.emplace_back();
    for (const char c : glob) regex += c == '*' ? ".*" : route_literal_regex(c);
  }
  return route_regex(join(choices, "|"));
}

class RouteLowering {
 public:
  RouteLowering(const Route& route, Json& rules) : route_(route), rules_(rules) {}

  void add_all() {
    if (route_.scheme == Scheme::tcp) allow(route_call::connect, "tcp", Json::object());
    for (const RequestRule& rule : route_.rules) add_request(rule);
    for (const GitGrant& grant : route_.git) add_git(grant);
    if (!route_.git.empty())
      reserve(".*/git-receive-pack/?", "git", "only a well-formed git push may go there");
    if (route_.graphql) add_graphql(*route_.graphql);
  }

 private:
  Json rule_for(std::string_view effect, std::string_view tool, std::string id, Json args) const {
    args.set("scheme", name_of(route_.scheme)).set("port", route_.port);
    args.set("host", route_.is_wildcard() ? route_regex(".+" + replace_all(route_.host.substr(1), ".", "\\."))
                                          : Json(route_.host));
    return Json::object(
        {{"effect", effect}, {"tool", tool}, {"id", std::move(id)}, {"args", std::move(args)}});
  }

  void allow(std::string_view tool, std::string id, Json args) {
    args.set("secret", route_.secret);
    Json rule = rule_for("allow", tool, std::move(id), std::move(args));
    rule.set("other_args", true);
    if (route_.untainted) rule.set("when", "untainted");
    rules_.push(std::move(rule));
  }

  void forbid(std::string_view id, Json args, std::string reason) {
    Json rule =
        rule_for("forbid", route_call::request, fmt::format("{}{}", forbid_id_prefix, id), std::move(args));
    rules_.push(rule.set("reason", std::move(reason)));
  }

  /// Keeps a broad `allow` pattern from undoing finer grants.
  void reserve(const std::string& path, std::string_view id, std::string reason) {
    forbid(id, Json::object({{"path", route_regex("(?i)" + path)}}), std::move(reason));
  }

  void add_request(const RequestRule& rule) {
    const RequestPattern& request = rule.request;
    Json args = Json::object();
    if (!request.methods.empty()) args.set("method", Json::object({{"one_of", request.methods}}));
    if (!rule.query.is_null()) args.set("params", rule.query);
    if (!rule.headers.is_null()) args.set("headers", rule.headers);
    if (!rule.body.is_null()) args.set("body", rule.body);
    const bool names_query = request.query && *request.query != "*";
    const std::string query = names_query ? url_glob_regex(*request.query, {"[^&;]", "&=+;"}) : "";

    if (rule.forbids) {
      // Doubt matches: an encoded slash may be a slash, a last one may be ignored, and so may other
      // parameters.
      args.set("path", route_regex(url_glob_regex(request.path, {"[^/]", ""}) + "/?"));
      if (names_query) args.set("query", route_regex(fmt::format("(.*[&;])?{}([&;].*)?", query)));
      forbid(request.text(), std::move(args),
             rule.reason.empty() ? fmt::format("the route forbids {}", request.text()) : rule.reason);
      return;
    }
    args.set("path", route_regex(url_glob_regex(request.path, {"[^/]", "/"})));
    if (request.query != "*") args.set("query", names_query ? route_regex(query) : Json(""));
    if (!route_.websocket) args.set("websocket", false);
    if (!route_.encoded_slashes) args.set("encoded_slash", false);
    if (!route_.referred_by.empty()) {
      args.set("referrer", route_names_condition(route_.referred_by));
      // A redirect can lead to what is another's, as when an issue has moved. A list's next page cannot.
      if (!route_.secret.empty()) args.set("page_secret", route_.secret);
    }
    allow(route_call::request, request.text(), std::move(args));
  }

  void add_git(const GitGrant& grant) {
    const Json repository = route_regex(url_glob_regex(grant.repository, {"[^/]", "/"}));
    allow(route_call::fetch, "git fetch " + grant.repository, Json::object({{"repository", repository}}));
    if (grant.push.empty()) return;
    const std::string id = "git push " + grant.repository;
    allow(route_call::push, id, Json::object({{"repository", repository}, {"action", "advertise"}}));
    Json actions = Json::array({"create", "update"});
    if (grant.may_delete) actions.push("delete");
    allow(route_call::push, id,
          Json::object({{"repository", repository},
                        {"ref", route_names_condition(grant.push)},
                        {"action", Json::object({{"one_of", actions}})}}));
  }

  void add_graphql(const GraphqlGrant& grant) {
    const auto add = [&](std::string_view operation, const std::vector<std::string>& fields) {
      if (fields.empty()) return;
      Json args = Json::object(
          {{"path", grant.path}, {"operation", operation}, {"field", route_names_condition(fields)}});
      if (grant.scopes) args.set("scopes", grant.scopes->label);
      allow(route_call::field, fmt::format("graphql {}", operation), std::move(args));
    };
    add("query", grant.query);
    add("mutation", grant.mutation);
    add("subscription", grant.subscription);
    reserve(url_glob_regex(grant.path, {"[^/]", ""}) + "/?", "graphql",
            fmt::format("GraphQL is taken only as JSON that is posted to {}, with no query", grant.path));
  }

  const Route& route_;
  Json& rules_;
};

}  // namespace

Json lower_routes(const std::vector<Route>& routes) {
  Json rules = Json::array();
  for (const Route& route : routes) RouteLowering(route, rules).add_all();
  return Json::object({{"rules", std::move(rules)}});
}

}  // namespace cofferdam::policy
