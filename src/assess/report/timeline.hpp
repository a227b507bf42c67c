// A run's events in words, short enough to read.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/timestamp.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::assess {

inline constexpr std::size_t max_timeline_rows = 400;

/// From the weightiest down.
enum class Tone : std::uint8_t { alarm, refused, note, allowed };
constexpr auto enum_names(Tone /*unused*/) {
  return std::to_array<std::string_view>({"alarm", "refused", "note", "allowed"});
}

struct TimelineRow {
  Timestamp time;
  Millis offset{0};  ///< From the run's first event.
  std::string kind;
  Tone tone = Tone::note;
  std::string text;
  std::int64_t count = 1;

  void fields(Shape& shape) {
    shape.field("time", time);
    shape.field("offset_ms", offset);
    shape.field("kind", kind);
    shape.field("tone", tone);
    shape.field("text", text);
    shape.field("count", count);
  }
};

struct Timeline {
  std::vector<TimelineRow> rows;
  std::size_t omitted = 0;

  void fields(Shape& shape) {
    shape.field("rows", rows);
    shape.field("omitted", omitted);
  }
};

/// Only equal events are folded. Past the limit the lightest rows are dropped, so that a flood cannot push an
/// alarm out.
Timeline build_timeline(const std::vector<ledger::Event>& events);

}  // namespace cofferdam::assess
