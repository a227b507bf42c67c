#include "sandbox/protocol/users.hpp"

#include <algorithm>
#include <optional>

#include "base/text/text.hpp"

namespace cofferdam::sandbox::protocol {
namespace {

using AccountLine = std::vector<std::string_view>;

std::optional<std::uint32_t> parse_id(std::string_view text) {
  const auto number = parse_int(text);
  if (!number || *number < 0 || *number > INT32_MAX) return std::nullopt;
  return static_cast<std::uint32_t>(*number);
}

/// Those with at least `columns` columns, of which the third is an id.
std::vector<AccountLine> account_lines(std::string_view text, std::size_t columns) {
  std::vector<AccountLine> lines;
  for (const std::string_view line : split(text, '\n')) {
    AccountLine parts = split(trim(line), ':');
    if (parts.size() >= columns && parse_id(parts[2])) lines.push_back(std::move(parts));
  }
  return lines;
}

Result<std::uint32_t> find_group(std::string_view name, const std::vector<AccountLine>& groups) {
  if (const auto id = parse_id(name)) return *id;
  for (const AccountLine& line : groups) {
    if (line[0] == name) return *parse_id(line[2]);
  }
  return bad_input("the image's /etc/group has no group `{}`", printable(name, 80));
}

}  // namespace

Result<User> find_user(std::string_view text, std::string_view passwd, std::string_view groups) {
  std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() > 3) return bad_input("`{}` is not USER[:GROUP]", printable(text, 80));
  parts.resize(3);
  const std::string_view wanted = parts[0].empty() ? "0" : parts[0];
  const std::optional<std::uint32_t> number = parse_id(wanted);
  const std::vector<AccountLine> users = account_lines(passwd, 6);
  const auto listed = std::ranges::find_if(users, [&](const AccountLine& line) {
    return number ? parse_id(line[2]) == number : line[0] == wanted;
  });
  User user{.id = number.value_or(0)};
  if (listed != users.end()) {
    user.id = *parse_id((*listed)[2]);
    user.group = parse_id((*listed)[3]).value_or(0);
    if ((*listed)[5].starts_with('/')) user.home = (*listed)[5];
  } else if (!number && wanted != "root") {
    return bad_input("the image's /etc/passwd has no user `{}`", printable(wanted, 80));
  }

  const std::vector<AccountLine> group_lines = account_lines(groups, 4);
  if (!parts[1].empty()) user.group = TRY(find_group(parts[1], group_lines));
  user.groups = {user.group};
  for (const AccountLine& line : group_lines) {
    if (parts[1].empty() && listed != users.end() &&
        std::ranges::count(split(line[3], ','), (*listed)[0]) > 0)
      user.groups.push_back(*parse_id(line[2]));
  }
  for (const std::string_view name : split(parts[2], ',')) {
    if (!name.empty()) user.groups.push_back(TRY(find_group(name, group_lines)));
  }
  std::ranges::sort(user.groups);
  user.groups.erase(std::unique(user.groups.begin(), user.groups.end()), user.groups.end());
  return user;
}

}  // namespace cofferdam::sandbox::protocol
