#include "gate/foreign/mounts.hpp"

#include <algorithm>
#include <array>
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "base/text/word_list.hpp"

namespace cofferdam::gate {
namespace {

std::string unescape_mount_path(std::string_view path) {
  return replace_all(replace_all(replace_all(replace_all(path, "\\040", " "), "\\011", "\t"), "\\012", "\n"),
                     "\\134", "\\");
}

/// Engines make these for one container or pod, and remove them with it.
bool is_made_for_one_container(const MountRow& row) {
  const bool is_engines = row.root.contains("containers/") || row.root.contains("/pods/") ||
                          row.root.contains("/sandboxes/") || row.type == "9p";
  if (is_engines &&
      lists_word(
          "/etc/hosts /etc/hostname /etc/resolv.conf /dev/termination-log /run/.containerenv /run/secrets",
          row.point))
    return true;
  if (row.root.contains("/volumes/kubernetes.io~empty-dir/")) return true;
  const std::string volume = file_name(parent_path(row.root));
  return row.root.ends_with("/volumes/" + volume + "/_data") && volume.size() == 64 && from_hex(volume);
}

bool is_whole_disk(const MountRow& row) {
  constexpr std::array disks = {"/dev/sd",     "/dev/vd", "/dev/xvd", "/dev/nvme",
                                "/dev/mmcblk", "/dev/md", "/dev/root"};
  return row.root == "/" &&
         std::ranges::any_of(disks, [&](const char* disk) { return row.source.starts_with(disk); });
}

}  // namespace

std::vector<MountRow> parse_mount_table(std::string_view text) {
  constexpr std::ptrdiff_t fixed_fields = 6;
  std::vector<MountRow> table;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (std::ssize(fields) < fixed_fields) continue;
    const auto dash = std::find(fields.begin() + fixed_fields, fields.end(), "-");
    if (fields.end() - dash < 4) continue;
    table.push_back({parse_int(fields[0]).value_or(0), std::string(fields[2]), unescape_mount_path(fields[3]),
                     unescape_mount_path(fields[4]), std::string(dash[1]), unescape_mount_path(dash[2]),
                     fields[5].starts_with("rw") && dash[3].starts_with("rw"),
                     std::any_of(fields.begin() + fixed_fields, dash,
                                 [](std::string_view tag) { return tag.starts_with("master:"); })});
  }
  return table;
}

const MountRow* root_row(const std::vector<MountRow>& table) {
  const auto found =
      std::find_if(table.rbegin(), table.rend(), [](const MountRow& row) { return row.point == "/"; });
  return found == table.rend() ? nullptr : &*found;
}

bool is_shared_with_host(const MountRow& row, const std::vector<MountRow>& table, bool is_own_machine) {
  if (row.point == "/") return !is_own_machine && is_whole_disk(row);
  if (is_made_for_one_container(row)) return false;
  if (lists_word("9p virtiofs nfs nfs4 cifs smb3 ceph lustre vboxsf prl_fs drvfs fakeowner fuse.sshfs "
                 "fuse.grpcfuse fuse.vmhgfs-fuse",
                 row.type))
    return true;
  if (is_own_machine ||
      lists_word("proc sysfs cgroup cgroup2 devpts devtmpfs dev mqueue hugetlbfs fuse.lxcfs", row.type))
    return false;

  const auto is_scratch = [](const MountRow& it) {
    return it.root == "/" && lists_word("tmpfs ramfs overlay fuse.fuse-overlayfs", it.type) &&
           (!it.follows_outside || is_within(it.point, "/dev"));
  };
  // A part of what is the sandbox's own may show in a second place.
  return std::ranges::none_of(table, [&](const MountRow& own) {
    return own.device == row.device && is_within(row.root, own.root) &&
           (is_scratch(own) || (own.point == "/" && !is_whole_disk(own)));
  });
}

}  // namespace cofferdam::gate
