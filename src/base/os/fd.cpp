#include "base/os/fd.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <memory>

namespace cofferdam {

void Fd::reset(int fd) {
  if (fd_ >= 0) {
    // A descriptor often goes out of scope between a failed call and the report of its errno.
    const int saved = errno;
    close(fd_);
    errno = saved;
  }
  fd_ = fd;
}

Result<Pipe> make_pipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

Result<std::pair<Fd, Fd>> make_socket_pair() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return fail_errno("cannot make a socket pair");
  }
  return std::pair(Fd(ends[0]), Fd(ends[1]));
}

Result<Fd> duplicate(int fd) {
  Fd copy(fcntl(fd, F_DUPFD_CLOEXEC, 3));
  if (!copy) return fail_errno("cannot duplicate descriptor {}", fd);
  return copy;
}

Status set_nonblocking(int fd, bool nonblocking) {
  const int flags = fcntl(fd, F_GETFL);
  if (flags < 0 || fcntl(fd, F_SETFL, nonblocking ? flags | O_NONBLOCK : flags & ~O_NONBLOCK) != 0) {
    return fail_errno("cannot set the mode of descriptor {}", fd);
  }
  return {};
}

Status write_all(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t written = write(fd, data.data(), data.size());
    if (written >= 0) {
      data.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return fail_errno("cannot write");
    }
  }
  return {};
}

Result<std::string> read_some(int fd, std::size_t limit) {
  // On the stack, every page of it would be touched by the stack's clash protection.
  const std::size_t size = std::min<std::size_t>(limit, 65536);
  const auto buffer = std::make_unique_for_overwrite<char[]>(size);
  while (true) {
    const ssize_t got = read(fd, buffer.get(), size);
    if (got >= 0) return std::string(buffer.get(), static_cast<std::size_t>(got));
    if (errno == EAGAIN) {
      wait_readable(fd, std::nullopt);
    } else if (errno != EINTR) {
      return fail_errno("cannot read");
    }
  }
}

Result<std::string> read_all(int fd, std::size_t limit) {
  std::string content;
  while (true) {
    const std::string piece = TRY(read_some(fd));
    if (piece.empty()) return content;
    if (piece.size() > limit - content.size()) return bad_input("larger than the limit of {} bytes", limit);
    content += piece;
  }
}

bool wait_readable(int fd, std::optional<Millis> timeout) {
  const Deadline deadline(timeout.value_or(Millis(0)));
  while (true) {
    pollfd readable{fd, POLLIN, 0};
    const auto wait = timeout ? std::min<Millis::rep>(deadline.remaining().count(), INT_MAX) : -1;
    const int ready = poll(&readable, 1, static_cast<int>(wait));
    if (ready > 0) return true;
    if (ready < 0 ? errno != EINTR : deadline.passed()) return false;
  }
}

std::string descriptor_path(int fd) {
  return fmt::format("/proc/self/fd/{}", fd);
}

Result<std::optional<std::string>> LineReader::next() {
  bool too_long = false;
  std::size_t end = buffer_.find('\n', start_);
  while (end == std::string::npos) {
    buffer_.erase(0, std::exchange(start_, 0));
    if (buffer_.size() > max_line_ + 1) {
      too_long = true;
      buffer_.clear();
    }
    const std::size_t searched = buffer_.size();
    const std::string piece = TRY(read_some(fd_));
    if (piece.empty() && buffer_.empty() && !too_long) return std::nullopt;
    buffer_ += piece.empty() ? std::string_view("\n") : std::string_view(piece);
    end = buffer_.find('\n', searched);
  }
  std::string_view line = std::string_view(buffer_).substr(start_, end - start_);
  start_ = end + 1;
  if (++line_number_ == 1 && line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (too_long || line.size() > max_line_) {
    return bad_input("line {} is longer than the limit of {} bytes", line_number_, max_line_);
  }
  return std::string(line);
}

}  // namespace cofferdam
