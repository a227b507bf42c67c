// What a container's command has printed, in two files that take turns, so that its size is bounded.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include "base/clock.hpp"
#include "base/os/fd.hpp"

namespace cofferdam::engine {

/// The numbers are Docker's.
enum class Outlet : std::uint8_t { output = 1, errors = 2 };

inline Outlet outlet_named(std::string_view stream) {
  return stream == "stderr" ? Outlet::errors : Outlet::output;
}

struct Printed {
  Outlet outlet = Outlet::output;
  Time time;
  std::string bytes;
};

/// Thread-safe.
class Log {
 public:
  /// Starts at the oldest that is kept. Not thread-safe.
  class Reader {
   public:
    explicit Reader(Log& log) : log_(log) {}
    [[nodiscard]] Log& log() const { return log_; }
    /// Nothing once it has caught up. More may come.
    std::optional<Printed> next();

   private:
    std::optional<Printed> next_in_file();

    Log& log_;
    Fd file_;
    off_t offset_ = 0;
    std::int64_t turn_ = -2;  ///< Of `file_`.
  };

  /// A `size` of 0 keeps nothing.
  Log(std::string path, std::uint64_t size) : path_(std::move(path)), size_(size) {}

  /// Before each start. It cuts off a piece that a crash left half written.
  Status open();
  void close();
  /// What the disk does not take is lost, and the command goes on.
  void add(Outlet outlet, std::string_view bytes);

 private:
  const std::string path_;
  const std::uint64_t size_;
  std::mutex mutex_;
  Fd file_;
  off_t written_ = 0;
  std::int64_t turn_ = 0;  ///< How often the files have changed places.
};

}  // namespace cofferdam::engine
