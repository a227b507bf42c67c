// A time in a record that people read: it is written as "2026-01-02T03:04:05.678Z".
#pragma once

#include <optional>
#include <string_view>

#include "base/clock.hpp"
#include "base/json/record.hpp"

namespace cofferdam {

struct Timestamp : Time {
  Timestamp() = default;
  Timestamp(Time time) : Time(time) {}
};

template <>
struct Coder<Timestamp> {
  static std::string_view name() { return "time"; }
  static Json write(Timestamp value, Coding /*coding*/) { return format_time(value); }
  static Status read(const Json& json, Timestamp& value, Coding /*coding*/) {
    const std::optional<Time> time = parse_time(json.text());
    if (!time) return bad_value(json, "a time such as 2026-01-02T03:04:05Z is expected");
    value = *time;
    return {};
  }
};

}  // namespace cofferdam
