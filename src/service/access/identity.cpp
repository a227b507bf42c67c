#include "service/access/identity.hpp"

#include "base/json/record.hpp"
#include "base/text/text.hpp"
#include "storage/sandbox_name.hpp"

namespace cofferdam::service {

std::string_view name_of(Role role) {
  return enum_names(role).at(static_cast<std::size_t>(role));
}

Result<Role> parse_role(std::string_view name) {
  if (const auto role = decode<Role>(name)) return *role;
  return bad_input("`{}` is no role; the roles are user, approver, operator and monitor",
                   printable(name, 40));
}

Status check_user_name(std::string_view name) {
  if (storage::SandboxName::parse(name) && lower(name) == name) return {};
  return bad_input("`{}` is no user name; use up to 64 small letters, digits, `.`, `_` and `-`",
                   printable(name, 80));
}

std::string Identity::describe() const {
  return subject.empty() ? user : fmt::format("{} ({})", user, printable(subject));
}

Json Identity::to_json() const {
  return Json::object({{"user", user},
                       {"subject", subject.empty() ? Json() : Json(subject)},
                       {"roles", encode(roles)},
                       {"expires", expires ? Json(format_time(*expires)) : Json()}});
}

}  // namespace cofferdam::service
