// A token that can do more than its routes need is a greater loss if it ever gets out. No I/O.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>
#include "policy/routes/route.hpp"

namespace cofferdam::gate {

/// The names in "repo, gist" or "read write".
std::set<std::string> split_scopes(std::string_view list);

/// Those in the `scope` or `scp` claim of a JSON Web Token; none for any other token.
std::set<std::string> scopes_in_token(std::string_view token);

/// Of `granted`, those that are not `listed`. With no list, those that no route with `secret` can use: by
/// their paths for GitHub's scopes, and for others if the name speaks of writing and the routes only read.
std::vector<std::string> unneeded_scopes(const std::set<std::string>& granted,
                                         const std::optional<std::vector<std::string>>& listed,
                                         const std::string& secret, const std::vector<policy::Route>& routes);

}  // namespace cofferdam::gate
