#include "gate/routes/samples.hpp"

#include <algorithm>

#include "base/text/text.hpp"
#include "net/sockets.hpp"

namespace cofferdam::gate {
namespace {

std::string fill_wildcards(std::string_view pattern, std::string_view word = sample_word) {
  return replace_all(replace_all(pattern, "**", "*"), "*", word);
}

bool pattern_takes(const policy::RequestPattern& pattern, std::string_view method, std::string_view path) {
  const auto& methods = pattern.methods;
  return (methods.empty() || std::find(methods.begin(), methods.end(), method) != methods.end()) &&
         path_matches(pattern.path, path);
}

bool has_conditions(const policy::RequestRule& rule) {
  return !rule.query.is_null() || !rule.headers.is_null() || !rule.body.is_null();
}

bool route_covers(const policy::Route& route, std::string_view host) {
  return route.is_wildcard() ? host.ends_with(route.host.substr(1)) : route.host == host;
}

bool speaks_git(std::string_view path) {
  return path.ends_with("/info/refs") || path.ends_with("/git-upload-pack") ||
         path.ends_with("/git-receive-pack");
}

RawRequest with_json_body(RawRequest request, std::string body) {
  request.headers.emplace_back("Content-Type: application/json");
  request.body = std::move(body);
  return request;
}

}  // namespace

bool path_matches(std::string_view pattern, std::string_view path) {
  // reached[n]: the pattern so far matches the first n characters of the path.
  std::vector<char> reached(path.size() + 1, 0);
  reached[0] = 1;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '*') {
      const bool crosses = pattern.substr(at).starts_with("**");
      for (std::size_t n = 0; n < path.size(); ++n) {
        if (reached[n] != 0 && (crosses || path[n] != '/')) reached[n + 1] = 1;
      }
      continue;
    }
    for (std::size_t n = path.size(); n > 0; --n)
      reached[n] = static_cast<char>(reached[n - 1] != 0 && path[n - 1] == pattern[at]);
    reached[0] = 0;
  }
  return reached.back() != 0;
}

RouteSite::RouteSite(const policy::Route& route, const std::vector<policy::Route>& all)
    : route_(&route), host_(fill_wildcards(route.host)) {
  for (const policy::Route& other : all) {
    if (other.scheme == route.scheme && other.port == route.port && route_covers(other, host_))
      covering_.push_back(&other);
  }
}

std::string RouteSite::authority() const {
  return net::Url{route_->scheme == policy::Scheme::http ? "http" : "https", {host_, route_->port}, "/"}
      .authority();
}

std::string RouteSite::label() const {
  const std::string origin = route_->origin();
  return route_->scheme == policy::Scheme::https ? origin.substr(origin.find("://") + 3) : origin;
}

RawRequest RouteSite::sample_of(const policy::RequestPattern& pattern) const {
  const auto& methods = pattern.methods;
  const bool takes_get = methods.empty() || std::find(methods.begin(), methods.end(), "GET") != methods.end();
  RawRequest request{takes_get ? "GET" : methods.front(), fill_wildcards(pattern.path), authority()};
  if (pattern.query && *pattern.query != "*") request.target += "?" + fill_wildcards(*pattern.query);
  return policy::is_reading_method(request.method) || request.method == "DELETE"
             ? request
             : with_json_body(request, "{}");
}

bool RouteSite::might_forbid(const RawRequest& request) const {
  const std::string path = request.path();
  return std::any_of(covering_.begin(), covering_.end(), [&](const policy::Route* route) {
    // Bodies on these paths are read as git or GraphQL, and a made-up one is neither.
    if ((!route->git.empty() && speaks_git(path) && request.method != "GET") ||
        (route != route_ && route->graphql && route->graphql->path == path)) {
      return true;
    }
    return std::any_of(route->rules.begin(), route->rules.end(), [&](const policy::RequestRule& rule) {
      return rule.forbids && pattern_takes(rule.request, request.method, path);
    });
  });
}

std::vector<RouteSample> RouteSite::allowed() const {
  std::vector<RouteSample> samples;
  auto add = [&](const RawRequest& request, bool plain) {
    samples.push_back({request, plain && !might_forbid(request)});
  };
  for (const policy::RequestRule& rule : route_->rules) {
    if (rule.forbids || !route_->referred_by.empty()) continue;
    const RawRequest request = sample_of(rule.request);
    const bool special =
        speaks_git(request.path()) || (route_->graphql && route_->graphql->path == request.path());
    add(request, !has_conditions(rule) && !special);
    samples.back().deep = rule.request.path.contains("**");
  }
  for (const policy::GitGrant& grant : route_->git) {
    add({"GET", "/" + fill_wildcards(grant.repository) + ".git/info/refs?service=git-upload-pack",
         authority()},
        true);
  }
  if (route_->graphql && !route_->graphql->query.empty()) {
    const Json body =
        Json::object({{"query", "{ " + fill_wildcards(route_->graphql->query.front(), "probe") + " }"}});
    add(with_json_body({"POST", route_->graphql->path, authority()}, body.dump()),
        !route_->graphql->scopes || route_->graphql->query.front() == "__typename");
  }
  auto rank = [](const RouteSample& sample) {
    return std::pair(!sample.certain, !policy::is_reading_method(sample.request.method));
  };
  std::stable_sort(samples.begin(), samples.end(), [&](const RouteSample& left, const RouteSample& right) {
    return rank(left) < rank(right);
  });
  return samples;
}

std::vector<RawRequest> RouteSite::denied() const {
  std::vector<RawRequest> requests;
  for (const policy::RequestRule& rule : route_->rules) {
    const RawRequest request = sample_of(rule.request);
    // Nobody has handed this address out.
    const bool is_unreferred = !route_->referred_by.empty() && !might_allow(request.method, request.path());
    if (rule.forbids ? !has_conditions(rule) : is_unreferred) requests.push_back(request);
  }
  return requests;
}

bool RouteSite::might_allow(std::string_view method, std::string_view path) const {
  return std::any_of(covering_.begin(), covering_.end(), [&](const policy::Route* route) {
    if (!route->referred_by.empty()) return false;
    if (method == "GET" || method == "POST") {
      auto pushes = [](const policy::GitGrant& grant) { return !grant.push.empty(); };
      const bool git_grants = path.ends_with("/git-receive-pack")
                                  ? std::any_of(route->git.begin(), route->git.end(), pushes)
                                  : !route->git.empty() && speaks_git(path);
      if (git_grants || (route->graphql && route->graphql->path == path)) return true;
    }
    return std::any_of(route->rules.begin(), route->rules.end(), [&](const policy::RequestRule& rule) {
      return !rule.forbids && pattern_takes(rule.request, method, path);
    });
  });
}

std::string way_out_of(const policy::Route& route) {
  if (route.scheme == policy::Scheme::tcp) return "raw TCP";
  // The route that hands its addresses out is the one that counts.
  if (!route.referred_by.empty()) return "";
  std::vector<std::string> ways;
  if (route.writes()) ways.emplace_back(route.model ? "writes to the model" : "writes");
  auto takes_all = [](const policy::RequestRule& rule) {
    return !rule.forbids && rule.request.path.starts_with("/**");
  };
  if (route.is_wildcard() || std::any_of(route.rules.begin(), route.rules.end(), takes_all))
    ways.emplace_back("a whole domain");
  return join(ways, ", ");
}

}  // namespace cofferdam::gate
