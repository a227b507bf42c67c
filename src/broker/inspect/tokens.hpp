// Reads the usage that a model's provider reports, from a response as it streams. Pure.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ledger/events/activity.hpp"

namespace cofferdam::broker {

/// Takes one response in pieces of any size: a JSON document, server-sent events that hold JSON, or a
/// WebSocket's message. It keeps no text, and follows the JSON's structure, so nothing that the model writes
/// can pass for a figure. It knows the fields of Anthropic, OpenAI, Gemini and Bedrock.
class UsageReader {
 public:
  void feed(std::string_view bytes);

  /// Providers repeat running totals, so each field counts with its highest value.
  [[nodiscard]] events::Tokens tokens() const;
  [[nodiscard]] bool has_figures() const { return has_figures_; }
  /// The bytes of generated text that have come since the last figure.
  [[nodiscard]] std::uint64_t unreported_text() const { return unreported_text_; }

 private:
  /// Figures that no provider includes in one another, but for `cached_within`, which is a part of `input`.
  enum Figure : std::uint8_t {
    input,
    cache_written,
    cache_read,
    tool_input,
    cached_within,
    output,
    thoughts
  };
  struct Level {
    bool is_object;
    std::string key;
  };

  void take_structure(char byte);
  void take_quoted(char byte);
  void end_number();
  void start_afresh();

  std::vector<Level> levels_;  ///< The outermost few.
  std::size_t depth_ = 0;
  std::string word_;  ///< The last string, if it is short enough for a key of ours.
  std::string key_;   ///< The last key, at any depth.
  std::uint64_t number_ = 0;
  std::array<std::uint64_t, thoughts + 1> figures_{};
  std::uint64_t unreported_text_ = 0;
  char previous_ = 0;
  bool quoted_ = false;
  bool escaped_ = false;
  bool generated_ = false;  ///< The string is the model's text.
  bool in_number_ = false;
  bool has_figures_ = false;
};

/// Takes Amazon's binary event stream in pieces of any size, and feeds `reader` the JSON in its messages.
class AmazonEventReader {
 public:
  void feed(std::string_view bytes, UsageReader& reader);

 private:
  std::string pending_;
  bool broken_ = false;
};

/// Whether a POST to this path makes a model generate, so that an answer with no figures still cost
/// something.
bool is_generating_path(std::string_view path);

}  // namespace cofferdam::broker
