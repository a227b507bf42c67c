#include "sandbox/native/mounts.hpp"

#include <fcntl.h>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::sandbox {

Result<Fd> new_file_system(const char* type, const MountOptions& options, unsigned attributes) {
  const Fd context(fsopen(type, FSOPEN_CLOEXEC));
  if (!context) return fail_errno("the kernel has no {} for us", type);
  for (const auto& [key, value] : options) {
    const int set = value.empty() ? fsconfig(context.get(), FSCONFIG_SET_FLAG, key, nullptr, 0)
                                  : fsconfig(context.get(), FSCONFIG_SET_STRING, key, value.c_str(), 0);
    if (set != 0) return fail_errno("{} refuses its option {}", type, key);
  }
  Fd mounted(fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) == 0
                 ? fsmount(context.get(), FSMOUNT_CLOEXEC, attributes)
                 : -1);
  if (!mounted) return fail_errno("cannot make a new {}", type);
  return mounted;
}

Status add_attributes(int tree, unsigned attributes, unsigned flags) {
  mount_attr change{.attr_set = attributes};
  if (mount_setattr(tree, "", AT_EMPTY_PATH | flags, &change, sizeof change) != 0)
    return fail_errno("cannot restrict it");
  return {};
}

Result<Fd> copy_tree(int path, unsigned attributes) {
  Fd tree(open_tree(path, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE));
  if (!tree) return fail_errno("cannot bind it");
  TRY(add_attributes(tree.get(), attributes, AT_RECURSIVE));
  return tree;
}

Status attach(int tree, int target) {
  if (move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) != 0) {
    return fail_errno("cannot attach it");
  }
  return {};
}

Result<Fd> open_source(const std::string& path) {
  auto source = open_beneath(AT_FDCWD, relative_path(path, "/"), O_PATH);
  if (!source && source.error().code == ELOOP)
    return refuse("{} now leads through a symlink", printable(path));
  return source;
}

}  // namespace cofferdam::sandbox
