#include "gateway/mcp/framing.hpp"

#include <utility>

#include "base/text/text.hpp"

namespace cofferdam::gateway {

void LineFramer::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t end = bytes.find('\n');
    const std::string_view piece = bytes.substr(0, end);
    // One byte of slack is for a CR, which does not count.
    overlong_ = overlong_ || partial_.size() + piece.size() > limit_ + 1;
    if (overlong_) partial_.clear();
    if (end == std::string_view::npos) {
      if (!overlong_) partial_ += piece;
      return;
    }
    bytes.remove_prefix(end + 1);
    if (partial_.empty()) {
      emit(piece);
    } else {
      partial_ += piece;
      emit(std::exchange(partial_, {}));
    }
  }
}

void LineFramer::finish() {
  if (overlong_ || !partial_.empty()) emit(std::exchange(partial_, {}));
}

void LineFramer::emit(std::string_view line) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (line.ends_with('\r')) line.remove_suffix(1);
  const bool too_long = std::exchange(overlong_, false) || line.size() > limit_;
  if (std::exchange(first_, false) && line.starts_with(byte_order_mark))
    line.remove_prefix(byte_order_mark.size());
  handler_(too_long ? std::nullopt : std::optional(line));
}

constexpr std::string_view event_data_field = "data:";

EventFramer::EventFramer(FrameHandler handler, std::size_t limit)
    : handler_(std::move(handler)),
      limit_(limit),
      lines_([this](std::optional<std::string_view> line) { take_line(line); },
             limit + event_data_field.size() + 1) {}

void EventFramer::take_line(std::optional<std::string_view> line) {
  if (line && line->empty()) {
    const std::string data = std::exchange(data_, {});
    if (std::exchange(overlong_, false)) return handler_(std::nullopt);
    if (!trim(data).empty()) handler_(data);
    return;
  }
  if (line && !line->starts_with(event_data_field)) return;
  if (line) {
    line->remove_prefix(event_data_field.size());
    if (line->starts_with(' ')) line->remove_prefix(1);
    if (!data_.empty()) data_ += '\n';
    data_ += *line;
  }
  overlong_ = overlong_ || !line || data_.size() > limit_;
  if (overlong_) data_.clear();
}

}  // namespace cofferdam::gateway
