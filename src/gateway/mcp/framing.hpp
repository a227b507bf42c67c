// Cuts a stream that arrives in pieces into messages: lines for stdio, and server-sent events for HTTP.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "gateway/mcp/message.hpp"

namespace cofferdam::gateway {

/// Gets a message's text, or nothing in place of one that was too long.
using FrameHandler = std::function<void(std::optional<std::string_view>)>;

/// Passes on each line without its LF or CRLF, and the first without a byte-order mark. Not thread-safe.
class LineFramer {
 public:
  explicit LineFramer(FrameHandler handler, std::size_t limit = max_message_size)
      : handler_(std::move(handler)), limit_(limit) {}
  void feed(std::string_view bytes);
  /// Passes on a last line that has no end.
  void finish();

 private:
  void emit(std::string_view line);

  FrameHandler handler_;
  std::size_t limit_;
  std::string partial_;
  bool overlong_ = false;
  bool first_ = true;
};

/// Passes on the data of each event that has any. Not thread-safe.
class EventFramer {
 public:
  explicit EventFramer(FrameHandler handler, std::size_t limit = max_message_size);
  EventFramer(const EventFramer&) = delete;
  void feed(std::string_view bytes) { lines_.feed(bytes); }

 private:
  void take_line(std::optional<std::string_view> line);

  FrameHandler handler_;
  std::size_t limit_;
  LineFramer lines_;
  std::string data_;
  bool overlong_ = false;
};

}  // namespace cofferdam::gateway
