#include "base/json/commented.hpp"

#include <algorithm>
#include <span>
#include <string>

namespace cofferdam {

// Boost 1.81 can skip comments, but loses its place after one that comes before a value and is not whole.
Result<Json> parse_commented_json(std::string_view text) {
  std::string plain(text);
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (rest[0] == '"') in_string = !in_string;
    if (in_string && rest[0] == '\\') ++at;
    if (in_string || !(rest.starts_with("//") || rest.starts_with("/*"))) continue;
    const bool is_block = rest[1] == '*';
    const std::size_t end = rest.find(is_block ? "*/" : "\n", 2);
    if (is_block && end == std::string_view::npos) {
      return Failure(Error{"invalid JSON: a comment has no */", Fault::bad_input, 0,
                           1 + static_cast<std::uint32_t>(std::ranges::count(text.substr(0, at), '\n'))});
    }
    const std::size_t size = is_block ? end + 2 : std::min(end, rest.size());
    std::ranges::replace_if(std::span(plain).subspan(at, size), [](char byte) { return byte != '\n'; }, ' ');
    at += size - 1;
  }
  return parse_json(plain, {.track_lines = true});
}

}  // namespace cofferdam
