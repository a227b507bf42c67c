#include "base/os/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include <sched.h>
#include "base/text/text.hpp"

namespace cofferdam {
namespace {

struct SpawnSettings {
  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};

  explicit SpawnSettings(bool own_group) {
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    const int flags =
        POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | (own_group ? POSIX_SPAWN_SETPGROUP : 0);
    posix_spawnattr_setflags(&attributes, static_cast<short>(flags));
  }
  SpawnSettings(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  }
};

/// Moves what is ready from `pipe` to `text`, and closes the pipe at its end.
Status drain_ready(const pollfd& polled, Fd& pipe, std::string& text) {
  if (polled.revents == 0) return {};
  const std::string piece = TRY(read_some(pipe.get()));
  if (piece.empty()) pipe.reset();
  text += piece;
  return {};
}

}  // namespace

ExitStatus ExitStatus::from_wait(int status) {
  return WIFSIGNALED(status) ? ExitStatus{0, WTERMSIG(status)} : ExitStatus{WEXITSTATUS(status), 0};
}

std::string ExitStatus::describe() const {
  return signal != 0 ? fmt::format("was ended by signal {}", signal) : fmt::format("exited with {}", code);
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> assignments(const Variables& variables) {
  std::vector<std::string> lines;
  for (const auto& [name, value] : variables) lines.push_back(name + "=" + value);
  return lines;
}

Result<Child> Child::start(const ProcessOptions& options) {
  if (options.command.empty()) return bad_input("the command is empty");
  const std::string& name = options.command[0];
  const auto program = name.contains('/') ? name : Environment{options.variables}.find_program(name);
  if (!program) return make_failure(Fault::no_answer, ENOENT, "cannot start {}", fmt::make_format_args(name));

  SpawnSettings settings(options.own_group);
  const int count = static_cast<int>(options.descriptors.size());
  std::vector<Fd> copies;  // Above the child's own numbers, so that no dup2 overwrites a later one's source.
  for (int target = 0; const int source : options.descriptors) {
    if (source < 0) {
      posix_spawn_file_actions_addopen(&settings.actions, target++, "/dev/null", O_RDWR, 0);
      continue;
    }
    if (!copies.emplace_back(fcntl(source, F_DUPFD_CLOEXEC, count)))
      return fail_errno("cannot start {}", name);
    posix_spawn_file_actions_adddup2(&settings.actions, copies.back().get(), target++);
  }
  posix_spawn_file_actions_addclosefrom_np(&settings.actions, std::max(count, 3));
  if (!options.directory.empty())
    posix_spawn_file_actions_addchdir_np(&settings.actions, options.directory.c_str());

  pid_t pid = 0;
  errno = posix_spawn(&pid, program->c_str(), &settings.actions, &settings.attributes,
                      c_strings(options.command).data(), c_strings(assignments(options.variables)).data());
  if (errno != 0) return fail_errno("cannot start {}", name);
  Child child = TRY(adopt(pid));
  child.group_ = options.own_group;
  return child;
}

Result<Child> Child::adopt(pid_t pid) {
  Fd pidfd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (pidfd) return Child(pid, std::move(pidfd), false);
  Failure failure = fail_errno("cannot watch process {}", pid);
  kill(pid, SIGKILL);
  waitpid(pid, nullptr, 0);
  return failure;
}

Child::~Child() {
  if (!pidfd_ || status_) return;
  signal(SIGKILL);
  wait();
}

void Child::signal(int number) const {
  // The group's id cannot be reused while its leader is unreaped, which signal 0 to the pidfd tests.
  const bool unreaped = syscall(SYS_pidfd_send_signal, pidfd_.get(), group_ ? 0 : number, nullptr, 0) == 0;
  if (group_ && unreaped && kill(-pid_, number) != 0) kill(pid_, number);
}

ExitStatus Child::wait() {
  int status = SIGKILL;
  while (!status_) {
    if (waitpid(pid_, &status, 0) >= 0 || errno != EINTR) status_ = ExitStatus::from_wait(status);
  }
  return *status_;
}

std::optional<ExitStatus> Child::wait_for(Millis timeout) {
  if (!status_ && !wait_readable(pidfd_.get(), timeout)) return std::nullopt;
  return wait();
}

Result<Captured> capture(ProcessOptions options, std::string_view input, Millis timeout, std::size_t limit) {
  Pipe in = TRY(make_pipe());
  Pipe out = TRY(make_pipe());
  Pipe err = TRY(make_pipe());
  options.descriptors = {in.read.get(), out.write.get(), err.write.get()};
  Child child = TRY(Child::start(options));
  // Our copy of the input's read end stays open, so that a child which never reads raises no SIGPIPE.
  out.write.reset();
  err.write.reset();
  TRY(set_nonblocking(in.write.get()));

  Captured captured;
  const Deadline deadline(timeout);
  bool ended = false;
  while (!deadline.passed()) {
    if (input.empty()) in.write.reset();
    pollfd ready[] = {{out.read.get(), POLLIN, 0},
                      {err.read.get(), POLLIN, 0},
                      {in.write.get(), POLLOUT, 0},
                      {child.pidfd(), POLLIN, 0}};
    poll(ready, 4, static_cast<int>(std::min(deadline.remaining(), Millis(60'000)).count()));
    // A daemon that the child left may hold the pipes for ever, so its exit counts, not their end.
    if (ended && ready[0].revents == 0 && ready[1].revents == 0) {
      captured.status = child.wait();
      return captured;
    }
    ended = ready[3].revents != 0;
    TRY(drain_ready(ready[0], out.read, captured.output));
    TRY(drain_ready(ready[1], err.read, captured.errors));
    if (captured.output.size() + captured.errors.size() > limit) {
      return fail("{} printed more than {}", options.command[0], format_size(limit));
    }
    if (ready[2].revents != 0) {
      input.remove_prefix(
          static_cast<std::size_t>(std::max<ssize_t>(0, write(in.write.get(), input.data(), input.size()))));
    }
  }
  return fail("{} did not finish within {}", options.command[0], format_duration(timeout));
}

void close_other_descriptors(std::vector<int> keep) {
  std::ranges::sort(keep);
  int first = 3;
  for (const int fd : keep) {
    if (fd > first) syscall(SYS_close_range, first, fd - 1, 0);
    first = std::max(first, fd + 1);
  }
  syscall(SYS_close_range, first, INT32_MAX, 0);  // gVisor takes a higher bound for a negative one.
}

void move_to_another_processor(pid_t child) {
  cpu_set_t ours;
  const int here = sched_getcpu();
  if (here < 0 || sched_getaffinity(0, sizeof ours, &ours) != 0) return;
  cpu_set_t others = ours;
  CPU_CLR(here, &others);
  if (sched_setaffinity(child, sizeof others, &others) == 0) sched_setaffinity(child, sizeof ours, &ours);
}

}  // namespace cofferdam
