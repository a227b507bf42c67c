#include "run/streams.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

namespace cofferdam::run {
namespace {

bool same_file(int first, int second) {
  struct stat a{};
  struct stat b{};
  return fstat(first, &a) == 0 && fstat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool is_null_device(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
}

bool is_anonymous_pipe(int fd) {
  struct statfs system{};
  return fstatfs(fd, &system) == 0 && system.f_type == PIPEFS_MAGIC;
}

/// False if `finishing` became readable first.
bool wait_until_ready(int fd, short events, int finishing) {
  pollfd watched[] = {{fd, events, 0}, {finishing, POLLIN, 0}};
  while (poll(watched, 2, -1) < 0 && errno == EINTR) {
  }
  return watched[1].revents == 0;
}

}  // namespace

void Streams::relay_output(Fd from, int to, const char* name) {
  // When `to` breaks, `from` closes with this thread, and the command gets its SIGPIPE.
  relays_.emplace_back([this, from = std::move(from), to, name] {
    for (auto bytes = read_some(from.get()); bytes && !bytes->empty(); bytes = read_some(from.get())) {
      session_.observe_output(name, *bytes);
      if (!write_all(to, *bytes)) return;
    }
  });
}

void Streams::relay_input(Fd to) {
  relays_.emplace_back([to = std::move(to), finishing = finishing_.read.get()] {
    (void)set_nonblocking(to.get());
    while (wait_until_ready(STDIN_FILENO, POLLIN, finishing)) {
      const std::string bytes = read_some(STDIN_FILENO).value_or("");
      std::string_view rest = bytes;
      while (!rest.empty() && wait_until_ready(to.get(), POLLOUT, finishing)) {
        const ssize_t written = write(to.get(), rest.data(), rest.size());
        if (written < 0 && errno != EAGAIN && errno != EINTR) break;
        if (written > 0) rest.remove_prefix(static_cast<std::size_t>(written));
      }
      if (!rest.empty()) lseek(STDIN_FILENO, -static_cast<off_t>(rest.size()), SEEK_CUR);
      if (bytes.empty() || !rest.empty()) return;
    }
  });
}

Result<int> Streams::connect_input(std::vector<Fd>& given) {
  if (isatty(STDIN_FILENO) == 1) return inner_.slave.get();
  if (is_null_device(STDIN_FILENO)) return -1;
  // Such a pipe is no file of the host's, and sharing it leaves unread input for whoever comes next.
  if (is_anonymous_pipe(STDIN_FILENO)) return STDIN_FILENO;
  Pipe pipe = TRY(make_pipe());
  if (lseek(STDIN_FILENO, 0, SEEK_CUR) >= 0) unread_input_ = TRY(duplicate(pipe.read.get()));
  relay_input(std::move(pipe.write));
  return given.emplace_back(std::move(pipe.read)).get();
}

Result<int> Streams::connect_output(int stream, std::vector<Fd>& given) {
  if (isatty(stream) == 1) return inner_.slave.get();
  Pipe pipe = TRY(make_pipe());
  relay_output(std::move(pipe.read), stream, stream == STDOUT_FILENO ? "stdout" : "stderr");
  return given.emplace_back(std::move(pipe.write)).get();
}

Result<sandbox::Process> Streams::start(const std::vector<std::string>& words) {
  finishing_ = TRY(make_pipe());
  std::vector<int> terminals;
  for (int stream = 0; stream < 3; ++stream) {
    if (isatty(stream) == 1) terminals.push_back(stream);
  }
  if (!terminals.empty()) {
    inner_ = TRY(session_.context().sandbox().open_terminal());
    terminal_.emplace(terminals.front(), inner_);
    relay_output(TRY(duplicate(inner_.master.get())), terminals.back(), "terminal");
    resume();
  }
  std::vector<Fd> given;
  sandbox::Command command{.words = words, .terminal = inner_.slave.get()};
  command.stdio[0] = TRY(connect_input(given));
  command.stdio[1] = TRY(connect_output(STDOUT_FILENO, given));
  // One pipe for both keeps their order where they lead to the same place.
  command.stdio[2] =
      same_file(STDOUT_FILENO, STDERR_FILENO) ? command.stdio[1] : TRY(connect_output(STDERR_FILENO, given));
  return session_.start(command);
}

bool Streams::resume() {
  if (!terminal_ || isatty(STDIN_FILENO) == 0) return true;
  if (!terminal_->take()) return false;
  if (!std::exchange(relaying_keys_, true)) {
    if (auto master = duplicate(inner_.master.get())) relay_input(std::move(*master));
  }
  return true;
}

void Streams::finish() {
  session_.context().sandbox().end();
  // Ours was the last: it kept the terminal open while the command had closed its own.
  inner_.slave.reset();
  finishing_.write.reset();
  for (std::thread& relay : std::exchange(relays_, {})) relay.join();
  terminal_.reset();
  int unread = 0;
  if (unread_input_ && ioctl(unread_input_.get(), FIONREAD, &unread) == 0)
    lseek(STDIN_FILENO, -unread, SEEK_CUR);
  unread_input_.reset();
}

}  // namespace cofferdam::run
