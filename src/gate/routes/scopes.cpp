#include "gate/routes/scopes.hpp"

#include <algorithm>
#include <array>
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "base/text/word_list.hpp"
#include "gate/routes/samples.hpp"

namespace cofferdam::gate {
namespace {

/// What a scope of GitHub's is for.
struct ScopeUse {
  std::string_view scopes;
  std::string_view methods;  ///< Empty for any.
  std::string_view places;   ///< `*` is one segment, and a last `**` any number.
};

constexpr std::string_view changing = "POST PUT PATCH DELETE";
constexpr auto scope_uses = std::to_array<ScopeUse>({
    {"delete_repo", "DELETE", "/repos/*/*"},
    {"gist", changing, "/gists/**"},
    {"notifications", "", "/notifications/** /repos/*/*/notifications /repos/*/*/subscription"},
    {"admin:org write:org", changing, "/orgs/** /teams/**"},
    {"admin:org_hook", "", "/orgs/*/hooks/**"},
    {"admin:repo_hook write:repo_hook", changing, "/repos/*/*/hooks/**"},
    {"admin:public_key write:public_key", changing, "/user/keys/**"},
    {"admin:gpg_key write:gpg_key", changing, "/user/gpg_keys/**"},
    {"admin:ssh_signing_key write:ssh_signing_key", changing, "/user/ssh_signing_keys/**"},
    {"delete:packages", "DELETE", "/user/packages/** /users/*/packages/** /orgs/*/packages/**"},
    {"admin:enterprise", "", "/enterprises/**"},
    {"workflow", changing,
     "/repos/*/*/contents/** /repos/*/*/git/** /repos/*/*/merges /repos/*/*/pulls/*/merge"},
});

bool might_reach(std::string_view pattern, std::string_view place) {
  if (pattern.starts_with("/api/v3/")) pattern.remove_prefix(std::string_view("/api/v3").size());
  const std::vector<std::string_view> ours = split(pattern, '/');
  const std::vector<std::string_view> theirs = split(place, '/');
  for (std::size_t at = 0; at < theirs.size(); ++at) {
    if (theirs[at] == "**" || (at < ours.size() && ours[at].contains("**"))) return true;
    if (at == ours.size() || (theirs[at] != "*" && !path_matches(ours[at], theirs[at]))) return false;
  }
  return ours.size() == theirs.size();
}

bool might_use(const policy::Route& route, const ScopeUse& use) {
  const bool pushes =
      std::ranges::any_of(route.git, [](const policy::GitGrant& grant) { return !grant.push.empty(); });
  if (pushes && use.scopes == "workflow") return true;
  return std::ranges::any_of(route.rules, [&](const policy::RequestRule& rule) {
    const std::vector<std::string>& methods = rule.request.methods;
    const bool has_method = use.methods.empty() || methods.empty() ||
                            std::ranges::any_of(methods, [&](const std::string& method) {
                              return lists_word(use.methods, method);
                            });
    return !rule.forbids && has_method &&
           std::ranges::any_of(split(use.places, ' '),
                               [&](std::string_view place) { return might_reach(rule.request.path, place); });
  });
}

bool might_need(const policy::Route& route, const std::string& scope) {
  const auto* use =
      std::ranges::find_if(scope_uses, [&](const ScopeUse& it) { return lists_word(it.scopes, scope); });
  if (use != scope_uses.end()) return might_use(route, *use);
  const auto speaks_of = [name = lower(scope)](std::string_view word) { return name.contains(word); };
  return route.writes() || std::ranges::none_of(split("write admin delete manage", ' '), speaks_of);
}

}  // namespace

std::set<std::string> split_scopes(std::string_view list) {
  const std::string words = replace_all(list, ",", " ");
  std::set<std::string> scopes;
  for (const std::string_view word : split(words, ' ')) {
    if (!word.empty()) scopes.emplace(word);
  }
  return scopes;
}

std::set<std::string> scopes_in_token(std::string_view token) {
  const std::vector<std::string_view> parts = split(token, '.');
  if (parts.size() != 3) return {};
  const Json claims = parse_json(from_base64(parts[1]).value_or("")).value_or(Json());
  const Json& scopes = claims[claims.find("scope") != nullptr ? "scope" : "scp"];
  return split_scopes(scopes.is_array() ? join(scopes.texts(), " ") : scopes.text());
}

std::vector<std::string> unneeded_scopes(const std::set<std::string>& granted,
                                         const std::optional<std::vector<std::string>>& listed,
                                         const std::string& secret,
                                         const std::vector<policy::Route>& routes) {
  std::vector<std::string> unneeded;
  for (const std::string& scope : granted) {
    const auto needs_it = [&](const policy::Route& route) {
      return route.secret == secret && might_need(route, scope);
    };
    if (listed ? std::ranges::count(*listed, scope) == 0 : std::ranges::none_of(routes, needs_it))
      unneeded.push_back(scope);
  }
  return unneeded;
}

}  // namespace cofferdam::gate
