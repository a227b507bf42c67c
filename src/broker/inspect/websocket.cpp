// WebSocket framing (RFC 6455, section 5), as far as looking inside the messages needs.
#include <algorithm>

#include "broker/inspect/filter.hpp"
#include "broker/io/socket.hpp"

namespace cofferdam::broker {
namespace {

/// A frame up to this size goes on whole.
constexpr std::size_t largest_held_frame = std::size_t{32} << 10;
constexpr std::size_t largest_control_frame = 125;

struct WebSocketFrame {
  bool is_final = false;
  std::uint8_t opcode = 0;  ///< Zero continues a message.
  std::string mask;         ///< Four bytes from a client, and none from a server.
  std::uint64_t left = 0;   ///< Of the payload.

  [[nodiscard]] bool is_control() const { return opcode >= 8; }
};

void toggle_frame_mask(std::string& payload, std::string_view mask) {
  if (mask.empty()) return;
  for (std::size_t at = 0; at < payload.size(); ++at)
    payload[at] = static_cast<char>(payload[at] ^ mask[at % 4]);
}

/// Takes the header off the front of `input`, if it is whole.
Judged<std::optional<WebSocketFrame>> take_frame_header(std::string_view& input) {
  if (input.size() < 2) return std::nullopt;
  const auto first = static_cast<std::uint8_t>(input[0]);
  const auto second = static_cast<std::uint8_t>(input[1]);
  WebSocketFrame frame{.is_final = (first & 0x80) != 0,
                       .opcode = static_cast<std::uint8_t>(first & 0x0f),
                       .left = second & 0x7fU};
  const std::size_t length_size = frame.left == 127 ? 8 : frame.left == 126 ? 2 : 0;
  const std::size_t mask_size = (second & 0x80) != 0 ? 4 : 0;
  if (input.size() < 2 + length_size + mask_size) return std::nullopt;
  if (length_size > 0) frame.left = 0;
  for (const char byte : input.substr(2, length_size))
    frame.left = frame.left << 8 | static_cast<std::uint8_t>(byte);
  frame.mask = input.substr(2 + length_size, mask_size);
  input.remove_prefix(2 + length_size + mask_size);

  const bool uses_extension = (first & 0x70) != 0 || (frame.opcode & 7) > 2;
  if (uses_extension || (frame.is_control() && (!frame.is_final || frame.left > largest_control_frame))) {
    return refused(400, "bad_frame",
                   "a WebSocket frame is malformed, or uses an extension that was not agreed");
  }
  return frame;
}

void append_frame(std::string& output, const WebSocketFrame& frame, bool is_final, std::string& payload) {
  const std::size_t length_size = payload.size() > 0xffff ? 8 : payload.size() > 125 ? 2 : 0;
  const std::size_t short_length = length_size == 8 ? 127 : length_size == 2 ? 126 : payload.size();
  output += static_cast<char>((is_final ? 0x80 : 0) | frame.opcode);
  output += static_cast<char>((frame.mask.empty() ? 0 : 0x80) | short_length);
  for (std::size_t byte = length_size; byte-- > 0;) output += static_cast<char>(payload.size() >> (8 * byte));
  toggle_frame_mask(payload, frame.mask);
  output.append(frame.mask).append(payload);
}

class FrameFilter final : public Filter {
 public:
  explicit FrameFilter(const std::function<std::unique_ptr<Filter>()>& make)
      : messages_(make()), controls_(make()) {}

  Judged<void> pass(std::string& data, bool /*last*/) override {
    pending_ += data;
    data.clear();
    std::string_view input = pending_;
    for (;;) {
      if (!frame_) {
        auto header = take_frame_header(input);
        if (!header) return std::unexpected(header.error());
        if (!*header) break;
        frame_ = *std::move(header);
      }
      // Pieces are a multiple of four long, so each starts at the start of the mask.
      const auto size = static_cast<std::size_t>(std::min<std::uint64_t>(frame_->left, largest_held_frame));
      if (input.size() < size) break;
      if (auto passed = pass_piece(std::string(input.substr(0, size)), data); !passed) return passed;
      input.remove_prefix(size);
    }
    pending_.erase(0, pending_.size() - input.size());
    if (pending_.empty()) release(pending_);
    return {};
  }

 private:
  Judged<void> pass_piece(std::string payload, std::string& output) {
    frame_->left -= payload.size();
    const bool is_final = frame_->is_final && frame_->left == 0;
    toggle_frame_mask(payload, frame_->mask);
    if (auto passed = (frame_->is_control() ? controls_ : messages_)->pass(payload, is_final); !passed)
      return passed;
    append_frame(output, *frame_, is_final, payload);
    frame_->opcode = 0;
    if (frame_->left == 0) frame_.reset();
    return {};
  }

  std::unique_ptr<Filter> messages_;
  std::unique_ptr<Filter> controls_;  ///< A control frame may come between the fragments of a message.
  std::string pending_;
  std::optional<WebSocketFrame> frame_;
};

}  // namespace

std::unique_ptr<Filter> make_frame_filter(const std::function<std::unique_ptr<Filter>()>& make) {
  return std::make_unique<FrameFilter>(make);
}

}  // namespace cofferdam::broker
