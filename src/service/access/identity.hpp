// Who is calling. Every name that a request uses is resolved within `Identity::user`.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/json/json.hpp"

namespace cofferdam::service {

/// No role includes another.
enum class Role : std::uint8_t {
  user,      ///< Has sandboxes.
  approver,  ///< Answers the questions of other people's runs.
  overseer,  ///< "operator": sees every run and alert, and can stop a run.
  monitor,   ///< Reads the metrics.
};
constexpr std::array<std::string_view, 4> enum_names(Role /*role*/) {
  return {"user", "approver", "operator", "monitor"};
}
std::string_view name_of(Role role);
Result<Role> parse_role(std::string_view name);

/// How the names of an OIDC issuer's subjects start. No token's user can be named so.
inline constexpr std::string_view oidc_user_prefix = "oidc-";

/// A name is safe as a file name and as a shell word, and has no capitals, so two never share a folder.
Status check_user_name(std::string_view name);

struct Identity {
  std::string user;
  std::string subject;  ///< What the OIDC issuer calls them; empty for an API token.
  std::set<Role> roles;
  std::optional<Time> expires;

  [[nodiscard]] bool has(Role role) const { return roles.contains(role); }
  /// For the ledger: the user, and their subject if they have one.
  [[nodiscard]] std::string describe() const;
  /// `{user, subject, roles, expires}`.
  [[nodiscard]] Json to_json() const;
};

}  // namespace cofferdam::service
