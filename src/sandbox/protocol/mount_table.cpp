#include "sandbox/protocol/mount_table.hpp"

#include "base/text/text.hpp"

namespace cofferdam::sandbox::protocol {

std::vector<MountLine> read_mount_table(std::string_view text) {
  std::vector<MountLine> mounts;
  for (const std::string_view line : split(text, '\n')) {
    const auto columns = split(line, ' ');
    if (columns.size() < 6) continue;
    std::string target(columns[4]);
    for (const auto& [escape, plain] :
         {std::pair("\\040", " "), {"\\011", "\t"}, {"\\012", "\n"}, {"\\134", "\\"}}) {
      if (target.contains('\\')) target = replace_all(target, escape, plain);
    }
    const std::string_view type = columns[columns.size() - 3];
    mounts.push_back({std::move(target), !columns[5].contains("nosuid"),
                      columns[5].starts_with("rw") && type != "tmpfs" && type != "proc" && type != "devpts"});
  }
  return mounts;
}

}  // namespace cofferdam::sandbox::protocol
