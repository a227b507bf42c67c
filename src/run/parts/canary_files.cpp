#include "run/parts/canary_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/plan/mount_plan.hpp"

namespace cofferdam::run {

Status CanaryFiles::plant(sandbox::Spec& spec, const std::string& path, const std::string& content) {
  const sandbox::Mount* mount = sandbox::mount_showing(spec.mounts, path);
  if (mount != nullptr && !mount->source.empty()) {
    const std::string relative = relative_path(path, mount->target);
    if (!exists(normalise_path(join_path(mount->source, relative)))) {
      const bool ours = !mount->upper.empty() || mount->purpose == sandbox::Purpose::home;
      if (!ours) {
        return bad_input(
            "the canary {} lies in a folder of the host's; make an empty file there for it to cover",
            printable(path));
      }
      const Status made = make_mount_point(*mount, relative);
      if (!made) return Failure(made.error().within("cannot plant the canary " + printable(path)));
    }
  }
  spec.files.push_back({.path = path, .content = content, .mode = 0600});
  return {};
}

Status CanaryFiles::make_mount_point(const sandbox::Mount& mount, const std::string& relative) {
  // An earlier run may have left symlinks in a kept home, so each step is opened beneath the last.
  Fd folder = TRY(open_file(mount.upper.empty() ? mount.source : mount.upper, O_PATH | O_DIRECTORY));
  const std::string parents = parent_path(relative);
  std::string real = mount.source;
  for (const std::string_view segment : split(parents, '/')) {
    if (segment.empty()) continue;
    const std::string name(segment);
    real = join_path(real, name);
    // In an overlay this folder stands for the real one, so it must look the same.
    const auto status = status_of(real);
    if (status && !S_ISDIR(status->st_mode)) return bad_input("{} is not a folder", printable(real));
    if (mkdirat(folder.get(), name.c_str(), 0700) == 0) {
      made_.push_back({TRY(duplicate(folder.get())), name, true});
      if (status && fchmodat(folder.get(), name.c_str(), status->st_mode & 07777, 0) != 0) {
        return fail_errno("cannot prepare {}", printable(real));
      }
    }
    folder = TRY(open_beneath(folder.get(), name, O_PATH | O_DIRECTORY));
  }
  TRY(open_beneath(folder.get(), file_name(relative), O_WRONLY | O_CREAT | O_EXCL));
  made_.push_back({std::move(folder), file_name(relative), false});
  return {};
}

void CanaryFiles::clear_away() {
  // A folder in which the agent left something stays.
  for (; !made_.empty(); made_.pop_back()) {
    const Made& made = made_.back();
    unlinkat(made.folder.get(), made.name.c_str(), made.is_folder ? AT_REMOVEDIR : 0);
  }
}

}  // namespace cofferdam::run
