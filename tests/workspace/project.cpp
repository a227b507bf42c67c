#include "workspace/project.hpp"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <set>

#include "base/os/process.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/stage/collect.hpp"

namespace cofferdam::workspace {
namespace {

bool changes_a_file(const __ptrace_syscall_info& call) {
  if (call.op != PTRACE_SYSCALL_INFO_ENTRY) return false;
  if (call.entry.nr == SYS_openat) return (call.entry.args[2] & O_CREAT) != 0;
  const std::set<std::uint64_t> changing = {
      SYS_renameat, SYS_renameat2, SYS_linkat, SYS_unlinkat, SYS_mkdirat,   SYS_symlinkat,    SYS_fchmod,
      SYS_fchmodat, SYS_utimensat, SYS_write,  SYS_sendfile, SYS_ftruncate, SYS_fremovexattr,
#ifdef SYS_rename
      SYS_rename,   SYS_unlink,    SYS_mkdir,  SYS_rmdir,    SYS_chmod
#endif
  };
  return changing.contains(call.entry.nr);
}

}  // namespace

Status ignore_event(const events::Entry& /*entry*/) {
  return {};
}

bool kill_at_step(int step, const std::function<void()>& work) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
    (void)::raise(SIGSTOP);
    try {
      work();
    } catch (const std::exception& error) {
      (void)write_all(STDERR_FILENO, error.what());
      ::_exit(1);
    }
    ::_exit(0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  ::ptrace(PTRACE_SETOPTIONS, child, nullptr, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
  while (::ptrace(PTRACE_SYSCALL, child, nullptr, nullptr) == 0 && ::waitpid(child, &status, 0) == child &&
         WIFSTOPPED(status) && (WSTOPSIG(status) == (SIGTRAP | 0x80) || WSTOPSIG(status) == SIGCHLD)) {
    __ptrace_syscall_info call{};
    ::ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof call, &call);
    if (changes_a_file(call) && step-- == 0) break;
  }
  if (WIFSTOPPED(status)) {
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
  }
  if (step >= 0 && status != 0) throw std::runtime_error("the traced work failed by itself");
  return step < 0;
}

Project::Project(const std::string& parent)
    : place(must(TempFolder::make(parent))), folder(must(real_path(place.path())) + "/project") {
  must(make_folders(folder, 0755));
  header.roots = {folder};
  header.protection.home = machine.host.home;
}

std::string Project::stage(const std::string& script, const std::string& meanwhile) {
  header.run = fmt::format("20260101-{:06}", ++runs_);
  header.started = start_of_run();
  baseline_ = Baseline::of(folder);
  const Stage staged = must(Stage::create(machine.host.state, header));
  await_file_clock(header.started);
  const std::string mounted = fmt::format(
      "mount -t overlay overlay -o userxattr,volatile,lowerdir={0},upperdir={1}/{2},workdir={1}/{3} {0}; cd "
      "{0}; {4}",
      folder, staged.folder(), Stage::upper(0), Stage::work(0), script);
  storage::shell_in("/", shell_quote({"unshare", "-Urm", "sh", "-ec", mounted}));
  if (!meanwhile.empty()) host(meanwhile);
  return header.run;
}

Review Project::run(const std::string& script, const std::string& meanwhile) {
  stage(script, meanwhile);
  Review ended = review();
  must(ended.load(baseline_));
  must(ended.finish());
  return ended;
}

Review Project::review() const {
  return {must(Stage::open(machine.host.state, header.run)), ignore_event};
}

std::string Project::read(const std::string& name) const {
  return read_file(path(name)).value_or("(absent)");
}

std::vector<std::string> waiting_paths(const Review& review) {
  std::vector<std::string> paths;
  for (const Change& change : review.stage().changes()) {
    if (change.is_unapplied() && !change.is_folder()) paths.push_back(change.path);
  }
  return paths;
}

}  // namespace cofferdam::workspace
