#include "base/clock.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

namespace cofferdam {

Time now() {
  return std::chrono::floor<Millis>(std::chrono::system_clock::now());
}

std::string format_time(Time time) {
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(midnight);
  const std::chrono::hh_mm_ss clock(time - midnight);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     clock.subseconds().count());
}

std::optional<Time> parse_time(std::string_view text) {
  constexpr std::size_t date_size = 10;
  std::string copy(text);
  // RFC 3339 allows a space, which Python and databases write.
  if (copy.size() > date_size && copy[date_size] == ' ') copy[date_size] = 'T';
  std::tm parts{};
  const char* rest = strptime(copy.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  Millis fraction(0);
  if (*rest == '.') {
    int scale = 100;
    for (++rest; *rest >= '0' && *rest <= '9'; ++rest, scale /= 10) fraction += Millis((*rest - '0') * scale);
  }
  std::tm zone{};
  rest = strptime(rest, "%z", &zone);
  if (rest != copy.c_str() + copy.size()) return std::nullopt;
  return Time(std::chrono::seconds(timegm(&parts) - zone.tm_gmtoff)) + fraction;
}

Millis Deadline::remaining() const {
  return std::max(Millis(0), std::chrono::ceil<Millis>(at_ - std::chrono::steady_clock::now()));
}

}  // namespace cofferdam
