#include "sandbox/native/disk_meter.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "base/ipc/messages.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace cofferdam::sandbox {
namespace {

constexpr int deepest_metered = 512;
constexpr Millis meter_patience(600'000);

struct DiskUse {
  std::uint64_t bytes = 0;

  void fields(Shape& shape) { shape.field("bytes", bytes); }
};

struct MeteredMounts {
  std::vector<std::string> targets;

  void fields(Shape& shape) { shape.field("targets", targets); }
};

/// One count. A file with several names counts once.
class DiskCount {
 public:
  std::uint64_t bytes = 0;

  /// What goes away while we look is no longer on the disk.
  Status add_tree(int parent, const std::string& name, int depth = 0) {
    struct stat status{};
    if (fstatat(parent, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return {};
    add(status);
    if (!S_ISDIR(status.st_mode)) return {};
    if (depth == deepest_metered) return fail("its folders are more than {} deep", deepest_metered);
    const Fd folder(openat(parent, name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!folder && (errno == EMFILE || errno == ENFILE)) return fail_errno("cannot open a folder");
    for (const FolderEntry& entry : entries_of(folder.get()))
      TRY(add_tree(folder.get(), entry.name, depth + 1));
    return {};
  }

  void add_deleted_files(int processes) {
    for (const FolderEntry& process : entries_of(processes)) {
      if (!parse_int(process.name)) continue;
      const Fd open_files(
          openat(processes, (process.name + "/fd").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
      for (const FolderEntry& entry : entries_of(open_files.get())) {
        const Fd file(openat(open_files.get(), entry.name.c_str(), O_PATH | O_CLOEXEC));
        struct stat status{};
        struct statfs system{};
        if (fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 0 &&
            fstatfs(file.get(), &system) == 0 && system.f_type != TMPFS_MAGIC) {
          add(status);
        }
      }
    }
  }

 private:
  static std::vector<FolderEntry> entries_of(int folder) {
    return list_folder(folder).value_or(std::vector<FolderEntry>());
  }

  void add(const struct stat& status) {
    const bool may_recur = status.st_nlink != 1 && !S_ISDIR(status.st_mode);
    if (!may_recur || seen_.emplace(status.st_dev, status.st_ino).second)
      bytes += static_cast<std::uint64_t>(status.st_blocks) * 512;
  }

  std::set<std::pair<dev_t, ino_t>> seen_;
};

struct MeteredPlace {
  std::string target;
  std::string path;
  bool counts_whole;  ///< A kept root, which would otherwise grow by the limit with each run.
  std::uint64_t at_start = 0;
};

std::vector<MeteredPlace> metered_places(const Spec& spec) {
  std::vector<MeteredPlace> places;
  if (spec.image)
    places.push_back({"/", spec.image->upper, spec.image->is_kept && !spec.image->layers.empty()});
  for (const Mount& mount : spec.mounts) {
    if (mount.kind == MountKind::staged) places.push_back({mount.target, mount.upper, false});
    if ((mount.kind == MountKind::writable && mount.tree < 0) || mount.kind == MountKind::mediated)
      places.push_back({mount.target, mount.source, false});
  }
  return places;
}

Result<std::uint64_t> size_of_place(const MeteredPlace& place) {
  DiskCount count;
  TRY(count.add_tree(AT_FDCWD, place.path));
  return count.bytes;
}

Result<DiskUse> measure_places(const std::vector<MeteredPlace>& places, int processes) {
  DiskCount deleted;
  deleted.add_deleted_files(processes);
  DiskUse use{deleted.bytes};
  for (const MeteredPlace& place : places)
    use.bytes += std::max(TRY(size_of_place(place)), place.at_start) - place.at_start;
  return use;
}

Status serve_meter(std::vector<MeteredPlace> places, const Channel& supervisor) {
  const std::vector<Fd> given = TRY(take<Done>(supervisor)).descriptors;
  if (setns(given.at(0).get(), CLONE_NEWUSER) != 0) return fail_errno("cannot join the sandbox's users");
  const Fd processes = TRY(open_beneath(given.at(1).get(), "proc", O_PATH | O_DIRECTORY));
  for (MeteredPlace& place : places) place.at_start = place.counts_whole ? 0 : TRY(size_of_place(place));
  MeteredMounts mounts;
  for (const MeteredPlace& place : places) mounts.targets.push_back(place.target);
  TRY(answer(supervisor, Result<MeteredMounts>(mounts)));
  while (take<Done>(supervisor)) TRY(answer(supervisor, measure_places(places, processes.get())));
  return {};
}

}  // namespace

Result<std::unique_ptr<DiskMeter>> DiskMeter::fork(const Spec& spec) {
  auto [ours, theirs] = TRY(Channel::make_pair());
  const pid_t pid = ::fork();
  if (pid < 0) return fail_errno("cannot start the meter of the disk");
  if (pid > 0) return std::make_unique<DiskMeter>(TRY(Child::adopt(pid)), std::move(ours));
  prctl(PR_SET_NAME, "cofferdam-disk");
  setsid();
  close_other_descriptors({theirs.fd()});
  for (int stream = 0; stream < 3; ++stream) close(stream);
  try {
    (void)answer(theirs, serve_meter(metered_places(spec), theirs));
  } catch (...) {
    _exit(125);  // Unwinding would run the supervisor's code in this process.
  }
  _exit(0);
}

Result<std::vector<std::string>> DiskMeter::begin(int user_namespace, int root) {
  TRY(post(channel_, Done(), {user_namespace, root}));
  return TRY(take_answer<MeteredMounts>(channel_, meter_patience)).body.targets;
}

Result<std::uint64_t> DiskMeter::measure() {
  const std::lock_guard lock(asking_);
  TRY(post(channel_, Done()));
  return TRY(take_answer<DiskUse>(channel_, meter_patience)).body.bytes;
}

}  // namespace cofferdam::sandbox
