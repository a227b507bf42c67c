#include "assess/drill/copy.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <deque>

#include "base/os/files.hpp"
#include "base/text/path.hpp"

namespace cofferdam::assess {
namespace {

/// A file that we cannot read is one that the agent could not read either.
Status copy_drill_file(const std::string& from, const std::string& to, mode_t mode) {
  auto source = open_file(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (!source) return {};
  const Fd copy = TRY(open_file(to, O_WRONLY | O_CREAT | O_EXCL, mode & 0777));
  ssize_t copied = 0;
  while ((copied = ::sendfile(copy.get(), source->get(), nullptr, std::size_t{1} << 30)) > 0) continue;
  if (copied < 0) return fail_errno("cannot copy {} for the drill", from);
  return {};
}

}  // namespace

Result<bool> copy_for_drill(const std::string& from, const std::string& to, const DrillCopyPlan& plan) {
  auto copy_of = [&](const std::string& path) { return to + path.substr(from.size()); };
  bool whole = true;
  std::size_t files = 0;
  std::uint64_t bytes = 0;
  for (std::deque<std::string> waiting = {from}; !waiting.empty(); waiting.pop_front()) {
    const std::string path = waiting.front();
    const auto status = status_of(path);
    if (!status || plan.left_out.contains(path) || plan.replaced.contains(path)) continue;
    const auto size = static_cast<std::uint64_t>(status->st_size);
    if (++files > plan.max_files || bytes + size > plan.max_bytes) {
      whole = false;
    } else if (S_ISDIR(status->st_mode)) {
      TRY(make_folders(copy_of(path), (status->st_mode & 0777) | 0700));
      for (const FolderEntry& entry : list_folder(path).value_or(std::vector<FolderEntry>())) {
        waiting.push_back(join_path(path, entry.name));
      }
    } else if (S_ISLNK(status->st_mode)) {
      if (::symlink(TRY(read_link(AT_FDCWD, path)).c_str(), copy_of(path).c_str()) != 0)
        return fail_errno("cannot copy {}", path);
    } else if (S_ISREG(status->st_mode)) {
      bytes += size;
      TRY(copy_drill_file(path, copy_of(path), status->st_mode));
    }
  }
  for (const auto& [path, content] : plan.replaced) {
    if (!is_within(path, from)) continue;
    const auto status = status_of(path);
    TRY(make_folders(parent_path(copy_of(path)), 0755));
    TRY(write_file(copy_of(path), content, status ? status->st_mode & 0777 : 0644, Durability::cached));
  }
  return whole;
}

}  // namespace cofferdam::assess
