#include "broker/inspect/tokens.hpp"

#include <algorithm>
#include <span>

#include "base/text/encoding.hpp"

namespace cofferdam::broker {
namespace {

constexpr std::size_t followed_json_levels = 5;
constexpr std::size_t longest_usage_key = 40;
/// Far above any response, and low enough that no sum overflows.
constexpr std::uint64_t largest_token_figure = std::uint64_t{1} << 40;

bool holds_generated_text(std::string_view key) {
  return key == "text" || key == "content" || key == "delta" || key == "arguments" || key == "thinking" ||
         key == "partial_json" || key == "reasoning_content";
}

std::size_t read_big_endian(std::string_view bytes) {
  std::size_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

}  // namespace

void UsageReader::feed(std::string_view bytes) {
  for (const char byte : bytes) quoted_ ? take_quoted(byte) : take_structure(byte);
}

void UsageReader::start_afresh() {
  levels_.clear();
  depth_ = 0;
  quoted_ = escaped_ = false;
}

void UsageReader::take_quoted(char byte) {
  // No string holds one, so this was no JSON.
  if (byte == '\n') return start_afresh();
  if (byte == '"' && !escaped_) {
    quoted_ = false;
    return;
  }
  escaped_ = byte == '\\' && !escaped_;
  if (generated_) ++unreported_text_;
  if (word_.size() <= longest_usage_key) word_ += byte;
}

void UsageReader::take_structure(char byte) {
  if (byte >= '0' && byte <= '9' && (in_number_ || previous_ == ':')) {
    const auto digit = static_cast<std::uint64_t>(byte - '0');
    number_ = std::min((std::exchange(in_number_, true) ? number_ * 10 : 0) + digit, largest_token_figure);
    return;
  }
  if (std::exchange(in_number_, false)) end_number();
  if (byte == ' ' || byte == '\t' || byte == '\r') return;
  const char before = std::exchange(previous_, byte);
  if (byte == '{' || byte == '[') {
    if (++depth_ <= followed_json_levels) levels_.push_back({byte == '{', ""});
  } else if (depth_ == 0) {
    // The framing of server-sent events.
  } else if (byte == '}' || byte == ']') {
    if (depth_-- <= followed_json_levels) levels_.pop_back();
  } else if (byte == '"') {
    quoted_ = true;
    generated_ = before == ':' && holds_generated_text(key_);
    word_.clear();
  } else if (byte == ':') {
    key_ = word_;
    if (depth_ <= followed_json_levels) levels_.back().key = word_;
  } else if (byte == '\n' && before == '\n') {
    start_afresh();  // The end of an event.
  }
}

void UsageReader::end_number() {
  struct Field {
    std::string_view within;
    std::string_view key;
    Figure figure;
  };
  static constexpr auto known = std::to_array<Field>({
      {"", "input_tokens", input},
      {"", "cache_creation_input_tokens", cache_written},
      {"", "cache_read_input_tokens", cache_read},
      {"", "output_tokens", output},
      {"input_tokens_details", "cached_tokens", cached_within},
      {"", "prompt_tokens", input},
      {"prompt_tokens_details", "cached_tokens", cached_within},
      {"", "completion_tokens", output},
      {"", "promptTokenCount", input},
      {"", "toolUsePromptTokenCount", tool_input},
      {"", "cachedContentTokenCount", cached_within},
      {"", "candidatesTokenCount", output},
      {"", "thoughtsTokenCount", thoughts},
      {"", "inputTokens", input},
      {"", "cacheWriteInputTokens", cache_written},
      {"", "cacheReadInputTokens", cache_read},
      {"", "outputTokens", output},
  });
  if (depth_ > followed_json_levels) return;
  std::span<const Level> path = levels_;
  // Gemini can stream a list of responses. Anthropic's first event and OpenAI's last wrap theirs.
  if (!path.empty() && !path.front().is_object) path = path.subspan(1);
  if (!path.empty() && (path.front().key == "message" || path.front().key == "response"))
    path = path.subspan(1);
  if (path.size() < 2 || path.size() > 3 || !std::ranges::all_of(path, &Level::is_object)) return;
  if (path.front().key != "usage" && path.front().key != "usageMetadata") return;
  for (const Field& field : known) {
    if (field.key != path.back().key || field.within != (path.size() == 3 ? path[1].key : "")) continue;
    figures_.at(field.figure) = std::max(figures_.at(field.figure), number_);
    has_figures_ = true;
    unreported_text_ = 0;
  }
}

events::Tokens UsageReader::tokens() const {
  return {.input = figures_[input] + figures_[cache_written] + figures_[cache_read] + figures_[tool_input],
          .cached = figures_[cache_read] + figures_[cached_within],
          .output = figures_[output] + figures_[thoughts]};
}

void AmazonEventReader::feed(std::string_view bytes, UsageReader& reader) {
  // A message is its length, its headers' length, a checksum, the headers, the payload and a checksum.
  constexpr std::size_t prelude = 12;
  constexpr std::size_t overhead = prelude + 4;
  constexpr std::size_t largest_message = std::size_t{1} << 20;
  if (broken_) return;
  pending_ += bytes;
  std::string_view rest = pending_;
  while (rest.size() >= prelude) {
    const std::size_t size = read_big_endian(rest.substr(0, 4));
    const std::size_t headers = read_big_endian(rest.substr(4, 4));
    broken_ = size > largest_message || size < overhead + headers;
    if (broken_ || rest.size() < size) break;
    const std::string_view payload = rest.substr(prelude + headers, size - overhead - headers);
    // InvokeModel wraps the model's own events, and Converse has events of its own.
    const Json wrapper = parse_json(payload).value_or(Json());
    reader.feed(wrapper["bytes"].is_string() ? from_base64(wrapper["bytes"].text()).value_or("")
                                             : std::string(payload));
    rest.remove_prefix(size);
  }
  pending_.erase(0, pending_.size() - rest.size());
}

bool is_generating_path(std::string_view path) {
  constexpr auto endings = std::to_array<std::string_view>(
      {"/messages", "/responses", "/completions", "enerateContent", "awPredict", "/invoke",
       "/invoke-with-response-stream", "/converse", "/converse-stream"});
  return !path.contains("count-tokens") &&
         std::ranges::any_of(endings, [&](std::string_view ending) { return path.ends_with(ending); });
}

}  // namespace cofferdam::broker
