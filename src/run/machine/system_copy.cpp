#include "run/machine/system_copy.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>

#include <cstdio>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "run/machine/system_files.hpp"
#include "secrets/detect/rules.hpp"

namespace cofferdam::run {
namespace {

constexpr std::chrono::seconds system_walk_interval{10};
constexpr std::size_t system_copy_name_size = 24;

/// What a copy depends on besides /etc. With the boot among it, a copy never has to be synced to disk.
std::string system_copy_terms() {
  return fmt::format("{} {} {}", version(), secrets::rules::revision,
                     trim(read_file("/proc/sys/kernel/random/boot_id").value_or("")));
}

std::string etc_stamp() {
  struct stat etc{};
  stat("/etc", &etc);
  return fmt::format(" {} {} {}.{} ", etc.st_dev, etc.st_ino, etc.st_ctim.tv_sec, etc.st_ctim.tv_nsec);
}

/// The copy that the last walk led to, if that was a moment ago and under the same `stamp`.
std::optional<std::string> recent_system_copy(const std::string& area, const std::string& stamp) {
  const std::string path = area + "/current";
  const std::optional<struct stat> status = status_of(path);
  if (!status) return std::nullopt;
  const auto age = now() - Time(std::chrono::seconds(status->st_mtime));
  if (age < Millis(0) || age > system_walk_interval) return std::nullopt;
  const std::string text = read_file(path).value_or("");
  if (!text.starts_with(stamp) || text.size() != stamp.size() + system_copy_name_size) return std::nullopt;
  return join_path(area, text.substr(stamp.size()));
}

Status make_system_copy(const EtcListing& listing, const std::string& folder) {
  const std::string draft = parent_path(folder) + "/draft";
  TRY(remove_tree(draft));
  TRY(copy_public_etc(listing, draft + "/etc"));
  TRY(copy_topology(draft + "/devices"));
  TRY(write_file(draft + "/held", "", 0600, Durability::cached));
  TRY(remove_tree(folder));
  if (std::rename(draft.c_str(), folder.c_str()) != 0) return fail_errno("cannot make {}", printable(folder));
  return {};
}

void remove_unheld_copies(const std::string& area) {
  for (const FolderEntry& entry : list_folder(area).value_or(std::vector<FolderEntry>())) {
    if (entry.type != DT_DIR) continue;
    const std::string folder = join_path(area, entry.name);
    // The lock's file goes first, so that nobody takes half a copy for a whole one.
    const Result<Fd> unheld = lock_file(folder + "/held", LockWait::give_up);
    if (unheld && remove_tree(folder + "/held")) (void)remove_tree(folder);
  }
}

}  // namespace

Result<SystemCopy> SystemCopy::hold(std::string folder) {
  Fd file = TRY(open_file(folder + "/held", O_RDONLY));
  struct stat status{};
  if (flock(file.get(), LOCK_SH | LOCK_NB) != 0 || fstat(file.get(), &status) != 0 || status.st_nlink == 0)
    return fail("{} is being removed", printable(folder));
  return SystemCopy(std::move(folder), std::move(file));
}

Result<SystemCopy> SystemCopy::current(const Environment& host) {
  const std::string area = TRY(real_path(TRY(host.state_folder("system"))));
  const std::string terms = system_copy_terms();
  const std::string stamp = terms + etc_stamp();
  const auto recent = [&]() -> std::optional<SystemCopy> {
    const std::optional<std::string> folder = recent_system_copy(area, stamp);
    if (!folder) return std::nullopt;
    Result<SystemCopy> held = hold(*folder);
    return held ? std::optional(*std::move(held)) : std::nullopt;
  };
  if (auto copy = recent()) return *std::move(copy);
  const Fd turn = TRY(lock_file(area + "/lock"));
  if (auto copy = recent()) return *std::move(copy);

  const EtcListing listing = list_public_etc();
  const std::string name =
      sha256_hex(terms + listing.digest + read_file("/sys/devices/system/cpu/online").value_or(""))
          .substr(0, system_copy_name_size);
  const std::string folder = join_path(area, name);
  if (!exists(folder + "/held")) {
    if (const Status made = make_system_copy(listing, folder); !made)
      return Failure(made.error().within("copying the public part of /etc"));
  }
  SystemCopy copy = TRY(hold(folder));
  TRY(write_file(area + "/current", stamp + name, 0600, Durability::cached));
  remove_unheld_copies(area);
  return copy;
}

}  // namespace cofferdam::run
