// The input is the list of commands that a guest keeps, a mount table, and a user's name with an image's
// /etc/passwd and /etc/group.

#include <unistd.h>

#include <algorithm>

#include "base/os/memory_file.hpp"
#include "sandbox/protocol/command_log.hpp"
#include "sandbox/protocol/mount_table.hpp"
#include "sandbox/protocol/users.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace protocol = sandbox::protocol;
  std::string_view text = as_text(data, size);
  const Fd log = must(memory_file(text));
  lseek(log.get(), 0, SEEK_END);
  const protocol::CommandsSeen seen = protocol::read_command_log(log.get());
  require(seen.programs.size() <= 200 && seen.shell_lines.size() <= 100, "the list is bounded");
  for (const auto& [name, count] : seen.programs)
    require(printable(name) == name && count <= seen.total, "names are printable");
  for (const std::string& line : seen.shell_lines) require(printable(line) == line, "lines are printable");

  std::ignore = protocol::read_mount_table(text);

  const std::string_view name = take_line(text);
  const Result<protocol::User> user = protocol::find_user(name, text, text);
  if (!user) return 0;
  require(user->id <= INT32_MAX && user->groups.back() <= INT32_MAX,
          "no id is the -1 that leaves root as it is");
  require(std::ranges::count(user->groups, user->group) == 1 && user->home.starts_with('/'),
          "a user has a group and a home");
  return 0;
}

}  // namespace cofferdam::fuzz
