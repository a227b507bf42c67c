// Time. Code whose result depends on the date takes a `Time`, so that a test can choose it.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cofferdam {

using Millis = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Millis>;

Time now();
inline std::int64_t to_millis(Time time) {
  return time.time_since_epoch().count();
}
inline Time from_millis(std::int64_t millis) {
  return Time(Millis(millis));
}

/// "2026-01-02T03:04:05.678Z".
std::string format_time(Time time);
/// RFC 3339, with or without a fraction, with "Z" or an offset.
std::optional<Time> parse_time(std::string_view text);

/// A moment on the monotonic clock.
class Deadline {
 public:
  explicit Deadline(Millis from_now) : at_(std::chrono::steady_clock::now() + from_now) {}
  /// Never negative.
  [[nodiscard]] Millis remaining() const;
  [[nodiscard]] bool passed() const { return std::chrono::steady_clock::now() >= at_; }

 private:
  std::chrono::steady_clock::time_point at_;
};

}  // namespace cofferdam
