#include "server/identity.hpp"

#include <array>

#include "base/text.hpp"
#include "workspace/sandbox_name.hpp"

namespace cofferdam::server {
namespace {

constexpr std::array<std::string_view, 4> role_names = {"user", "approver", "operator", "monitor"};

}  // namespace

std::string_view name_of(Role role) {
  return role_names[static_cast<std::size_t>(role)];
}

Result<Role> parse_role(std::string_view name) {
  for (std::size_t index = 0; index < role_names.size(); ++index) {
    if (role_names[index] == name) return static_cast<Role>(index);
  }
  return bad_input("`{}` is no role; the roles are user, approver, operator and monitor",
                   printable(name, 40));
}

Status check_user_name(std::string_view name) {
  if (workspace::SandboxName::parse(name) && lower(name) == name) return {};
  return bad_input("`{}` is no user name; use up to 64 small letters, digits, `.`, `_` and `-`",
                   printable(name, 80));
}

std::string Identity::describe() const {
  return subject.empty() ? user : fmt::format("{} ({})", user, printable(subject));
}

Json Identity::to_json() const {
  Json names = Json::array();
  for (const Role role : roles) names.push(name_of(role));
  return Json::object({{"user", user},
                       {"subject", subject.empty() ? Json() : Json(subject)},
                       {"roles", std::move(names)},
                       {"expires", expires ? Json(format_time(*expires)) : Json()}});
}

}  // namespace cofferdam::server
