// Who "USER[:GROUP]" is in an image, by the rules of Docker's `--user`. Pure.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace cofferdam::sandbox::protocol {

inline constexpr std::size_t max_user_file = std::size_t{8} << 20;

struct User {
  std::uint32_t id = 0;
  std::uint32_t group = 0;
  std::vector<std::uint32_t> groups;  ///< All of them, `group` too.
  std::string home = "/";
};

/// `passwd` and `groups` are the texts of /etc/passwd and /etc/group. A number need not be listed there. A
/// third part, as in "app::audio,44", adds groups.
Result<User> find_user(std::string_view text, std::string_view passwd, std::string_view groups);

}  // namespace cofferdam::sandbox::protocol
