#include "run/terminal/streams.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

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

bool is_pipe(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode);
}

std::size_t bytes_waiting(int fd) {
  int count = 0;
  ioctl(fd, FIONREAD, &count);
  return static_cast<std::size_t>(count);
}

/// False if `finishing` became readable first.
bool wait_until_ready(int fd, short events, int finishing) {
  pollfd watched[] = {{fd, events, 0}, {finishing, POLLIN, 0}};
  while (poll(watched, 2, -1) < 0 && errno == EINTR) {
  }
  return watched[1].revents == 0;
}

/// A command's output, to its end or, with `finishing`, to the last that it wrote before that became
/// readable.
struct OutputSource {
  Fd from;
  Fd finishing;
  std::size_t left = std::size_t{1} << 20;  ///< From then on. No pipe or terminal holds more.

  Result<std::string> next() {
    if (!finishing || wait_until_ready(from.get(), POLLIN, finishing.get())) return read_some(from.get());
    if (left == 0 || !wait_readable(from.get(), Millis(0))) return std::string();
    std::string bytes = TRY(read_some(from.get(), std::min<std::size_t>(left, 65536)));
    left -= bytes.size();
    return bytes;
  }
};

}  // namespace

/// Shared with the relays, since one that is stuck on a stalled reader may outlive the site.
struct Streams::Observer {
  std::mutex mutex;
  Site* site = nullptr;
  Status outcome;

  bool pass_on(const char* stream, std::string_view bytes) {
    const std::lock_guard lock(mutex);
    if (site != nullptr) site->observe_output(stream, bytes);
    return site != nullptr;
  }

  void note_loss(const char* stream, const Error& cause) {
    const std::lock_guard lock(mutex);
    if (outcome) outcome = Failure(cause.within(stream));
  }
};

Streams::Streams(Site& site) : site_(site), observer_(std::make_shared<Observer>()) {
  observer_->site = &site;
}

Status Streams::relay_output(Fd from, int to, const char* name) {
  Fd undelivered = TRY(duplicate(delivered_.write.get()));
  Fd finishing = site_.outlasts_command() ? TRY(duplicate(finishing_.read.get())) : Fd();
  // When `to` breaks, `from` closes with this thread, and the command gets its SIGPIPE.
  output_relays_.emplace_back([observer = observer_,
                               source = OutputSource{std::move(from), std::move(finishing)},
                               held = std::move(undelivered), to, name]() mutable {
    for (auto bytes = source.next(); bytes && !bytes->empty(); bytes = source.next()) {
      if (!observer->pass_on(name, *bytes)) return;
      const Status written = write_all(to, *bytes);
      if (written) continue;
      // A reader that has left, or a terminal that has hung up, wants no more.
      if (written.error().code != EPIPE && std::string_view(name) != "terminal")
        observer->note_loss(to == STDOUT_FILENO ? "standard output" : "standard error", written.error());
      return;
    }
  });
  return {};
}

/// Lends the command one buffer at a time, and takes from our pipe only what it has read. The rest stays for
/// whoever reads next, as in `while read f; do cofferdam run ...; done`.
void Streams::lend_piped_input(Fd to) {
  fcntl(to.get(), F_SETPIPE_SZ, 1);  // One buffer, so that writable means empty.
  input_relay_ = std::thread([to = std::move(to), finishing = finishing_.read.get()] {
    for (bool running = true; running && wait_until_ready(STDIN_FILENO, POLLIN, finishing);) {
      const ssize_t lent = tee(STDIN_FILENO, to.get(), 65536, SPLICE_F_NONBLOCK);
      if (lent == 0 || (lent < 0 && errno != EAGAIN)) return;
      running = wait_until_ready(to.get(), POLLOUT, finishing);
      const auto size = static_cast<std::size_t>(std::max<ssize_t>(lent, 0));
      const std::size_t used =
          std::min(size - std::min(size, bytes_waiting(to.get())), bytes_waiting(STDIN_FILENO));
      if (used > 0) (void)read_some(STDIN_FILENO, used);
    }
  });
}

void Streams::relay_input(Fd to) {
  const bool from_terminal = isatty(STDIN_FILENO) == 1;
  input_relay_ = std::thread(
      [observer = observer_, from_terminal, to = std::move(to), finishing = finishing_.read.get()] {
        (void)set_nonblocking(to.get());
        while (wait_until_ready(STDIN_FILENO, POLLIN, finishing)) {
          const auto read = read_some(STDIN_FILENO);
          // The command takes this for the end of its input. `nohup` leaves one that is not open for reading.
          if (!read && !from_terminal && read.error().code != EBADF)
            observer->note_loss("standard input", read.error());
          const std::string bytes = read.value_or("");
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
  Pipe pipe = TRY(make_pipe());
  if (is_pipe(STDIN_FILENO)) {
    lend_piped_input(std::move(pipe.write));
  } else {
    if (lseek(STDIN_FILENO, 0, SEEK_CUR) >= 0) unread_input_ = TRY(duplicate(pipe.read.get()));
    relay_input(std::move(pipe.write));
  }
  return given.emplace_back(std::move(pipe.read)).get();
}

Result<int> Streams::connect_output(int stream, std::vector<Fd>& given, Fd& printed) {
  if (isatty(stream) == 1) return inner_.slave.get();
  Pipe pipe = TRY(make_pipe());
  printed = std::move(pipe.read);
  return given.emplace_back(std::move(pipe.write)).get();
}

Result<sandbox::Process> Streams::start(const std::vector<std::string>& words) {
  finishing_ = TRY(make_pipe());
  delivered_ = TRY(make_pipe());
  std::vector<int> terminals;
  for (int stream = 0; stream < 3; ++stream) {
    if (isatty(stream) == 1) terminals.push_back(stream);
  }
  if (!terminals.empty()) {
    inner_ = TRY(site_.open_terminal());
    terminal_.emplace(terminals.front(), inner_);
    Fd screen = TRY(duplicate(inner_.master.get()));
    TRY(relay_output(std::move(screen), terminals.back(), "terminal"));
    resume();
  }
  std::vector<Fd> given;
  Fd output;
  Fd errors;
  sandbox::Command command{.words = words, .terminal = inner_.slave.get()};
  command.stdio[0] = TRY(connect_input(given));
  command.stdio[1] = TRY(connect_output(STDOUT_FILENO, given, output));
  // One pipe for both keeps their order where they lead to the same place.
  command.stdio[2] = same_file(STDOUT_FILENO, STDERR_FILENO)
                         ? command.stdio[1]
                         : TRY(connect_output(STDERR_FILENO, given, errors));
  sandbox::Process process = TRY(site_.start(command));
  // Only now, so that these threads start while the command is loaded.
  if (output) TRY(relay_output(std::move(output), STDOUT_FILENO, "stdout"));
  if (errors) TRY(relay_output(std::move(errors), STDERR_FILENO, "stderr"));
  return process;
}

bool Streams::resume() {
  if (!terminal_ || isatty(STDIN_FILENO) == 0) return true;
  if (!terminal_->take()) return false;
  if (!input_relay_.joinable()) {
    if (auto master = duplicate(inner_.master.get())) relay_input(std::move(*master));
  }
  return true;
}

int Streams::drain() {
  site_.end(nullptr);
  // Ours was the last: it kept the terminal open while the command had closed its own.
  inner_.slave.reset();
  finishing_.write.reset();
  delivered_.write.reset();
  return delivered_.read.get();
}

Status Streams::outcome() const {
  const std::lock_guard lock(observer_->mutex);
  return observer_->outcome;
}

Streams::~Streams() {
  const bool delivered = wait_readable(drain(), Millis(output_relays_.empty() ? 0 : 100));
  for (std::thread& relay : output_relays_) delivered ? relay.join() : relay.detach();
  if (input_relay_.joinable()) input_relay_.join();
  if (unread_input_) lseek(STDIN_FILENO, -static_cast<off_t>(bytes_waiting(unread_input_.get())), SEEK_CUR);
  const std::lock_guard lock(observer_->mutex);
  observer_->site = nullptr;
}

}  // namespace cofferdam::run
