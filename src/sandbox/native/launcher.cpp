#include "sandbox/native/launcher.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <csignal>
#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "sandbox/native/mounts.hpp"

namespace cofferdam::sandbox {

Result<Fd> house_launcher(const Launcher& launcher) {
  const Fd root = TRY(open_file(".", O_PATH));
  const Fd house = TRY(new_file_system("tmpfs", {{"mode", "755"}, {"size", "16m"}}, no_privileges));
  // Anywhere will do that is not needed below; this mount namespace is ours alone.
  TRY(attach(house.get(), TRY(open_file("/dev/pts", O_PATH)).get()));
  for (const char* folder : {"root", "proc", "dev", "tmp"}) {
    if (mkdirat(house.get(), folder, 0755) != 0)
      return fail_errno("cannot make a place for {}", launcher.words.front());
  }
  const auto bind = [&](const std::string& source, const char* name, unsigned attributes) -> Status {
    const Fd tree = TRY(copy_tree(TRY(open_file(source, O_PATH)).get(), attributes | MOUNT_ATTR_RDONLY));
    return attach(tree.get(), TRY(open_beneath(house.get(), name, O_RDONLY | O_CREAT)).get());
  };
  TRY(bind(launcher.program, "launcher", no_privileges));
  TRY(bind("/dev/null", "dev/null", MOUNT_ATTR_NOSUID));
  const Fd proc = TRY(new_file_system("proc", {}, no_privileges | MOUNT_ATTR_NOEXEC));
  TRY(attach(proc.get(), TRY(open_beneath(house.get(), "proc", O_PATH)).get()));
  TRY(attach(root.get(), TRY(open_beneath(house.get(), "root", O_PATH)).get()));
  if (fchdir(house.get()) != 0 || syscall(SYS_pivot_root, ".", ".") != 0 || umount2(".", MNT_DETACH) != 0 ||
      chdir("/") != 0)
    return fail_errno("cannot pivot to the new root");
  for (const File& file : launcher.files)
    TRY(write_file(file.path, file.content, file.mode, Durability::cached));
  return open_file("/errors", O_RDWR | O_CREAT | O_APPEND);
}

Status become_launcher(const Launcher& launcher, int channel, int errors) {
  if (setresgid(0, 0, 0) != 0 || setresuid(0, 0, 0) != 0)
    return fail_errno(
        "{} must be root in its namespace, and an image with another user then needs subordinate ids",
        launcher.words.front());
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // The kernel forgets it at a change of user.
  dup2(channel, STDIN_FILENO);
  dup2(errors, STDERR_FILENO);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execve("/launcher", c_strings(launcher.words).data(), c_strings({}).data());
  return fail_errno("cannot execute {}", launcher.program);
}

}  // namespace cofferdam::sandbox
