// Owned descriptors, and whole reads and writes on them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace cofferdam {

/// Closes its descriptor when destroyed.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  [[nodiscard]] int release() { return std::exchange(fd_, -1); }
  void reset(int fd = -1);

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd read;
  Fd write;
};

/// Everything made here is close-on-exec.
Result<Pipe> make_pipe();
Result<std::pair<Fd, Fd>> make_socket_pair();
Result<Fd> duplicate(int fd);
Status set_nonblocking(int fd, bool nonblocking = true);

/// Writes all of `data`, waiting if the descriptor is non-blocking and full.
Status write_all(int fd, std::string_view data);
/// Reads to the end. More than `limit` bytes is bad input.
Result<std::string> read_all(int fd, std::size_t limit);
/// One read of at most `limit` bytes. Empty at the end of input.
Result<std::string> read_some(int fd, std::size_t limit = 65536);
/// False if `timeout` passed first. A hang-up counts as readable.
bool wait_readable(int fd, std::optional<Millis> timeout);
/// "/proc/self/fd/N", for the calls that take only a path.
std::string descriptor_path(int fd);

/// Splits a descriptor's input into lines. Not thread-safe.
class LineReader {
 public:
  LineReader(int fd, std::size_t max_line) : fd_(fd), max_line_(max_line) {}
  /// The next line without its LF or CRLF, or nothing at the end. A byte-order mark before the first line is
  /// dropped. A line that is too long is skipped and reported as bad input, and reading can go on.
  Result<std::optional<std::string>> next();
  /// The number of the line last returned, from 1.
  [[nodiscard]] std::size_t line_number() const { return line_number_; }

 private:
  int fd_;
  std::size_t max_line_;
  std::string buffer_;
  std::size_t start_ = 0;
  std::size_t line_number_ = 0;
};

}  // namespace cofferdam
