#include "sandbox/native/host_sockets.hpp"

#include <dirent.h>
#include <fcntl.h>

#include "base/os/files.hpp"
#include "base/worker/landlock.hpp"

namespace cofferdam::sandbox {
namespace {

void collect_sockets(int folder, const std::string& inside, std::vector<std::string>& found) {
  for (const FolderEntry& entry : list_folder(folder).value_or(std::vector<FolderEntry>())) {
    if (entry.type == DT_SOCK || entry.type == DT_FIFO) found.push_back(inside + "/" + entry.name);
    if (entry.type != DT_DIR) continue;
    if (const auto inner = open_beneath(folder, entry.name, O_PATH | O_DIRECTORY)) {
      collect_sockets(inner->get(), inside + "/" + entry.name, found);
    }
  }
}

}  // namespace

bool exposes_host_sockets(const Mount& mount) {
  // A kept home lies in the state folder, where nothing on the host listens.
  return (mount.kind == MountKind::read_only || mount.kind == MountKind::writable ||
          mount.kind == MountKind::mediated) &&
         mount.purpose != Purpose::system && mount.purpose != Purpose::home;
}

std::vector<std::string> find_host_sockets(const Spec& spec, int landlock_abi) {
  std::vector<std::string> found;
  for (const Mount& mount : spec.mounts) {
    if (!exposes_host_sockets(mount)) continue;
    if (mount.purpose == Purpose::program && landlock_abi >= landlock_abi_for_sockets) continue;
    const auto status = status_of(mount.source);
    if (status && (S_ISSOCK(status->st_mode) || S_ISFIFO(status->st_mode))) found.push_back(mount.target);
    if (const auto folder = open_file(mount.source, O_PATH | O_DIRECTORY))
      collect_sockets(folder->get(), mount.target, found);
  }
  return found;
}

}  // namespace cofferdam::sandbox
