#include "base/json/document.hpp"

#include <unistd.h>

#include <algorithm>

#include <utility>
#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace cofferdam {
namespace {

constexpr std::size_t max_values_in_lines = 8'000'000;

Result<std::string> from_utf16(std::string_view bytes, bool little_endian) {
  if (bytes.size() % 2 != 0) return bad_input("the file is cut-off UTF-16; save it as UTF-8");
  const auto unit = [&](std::size_t at) -> char32_t {
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return little_endian ? second << 8 | first : first << 8 | second;
  };
  std::string text;
  for (std::size_t at = 2; at < bytes.size(); at += 2) {
    char32_t c = unit(at);
    if ((c & 0xFC00) == 0xD800 && at + 2 < bytes.size() && (unit(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      c = 0x10000 + ((c & 0x3FF) << 10) + (unit(at) & 0x3FF);
    }
    append_utf8(text, c);
  }
  return text;
}

Result<std::string> decode_text(std::string bytes) {
  if (bytes.starts_with(std::string_view("\xFF\xFE\0\0", 4)))
    return bad_input("the file is UTF-32; save it as UTF-8");
  if (bytes.starts_with("\xFF\xFE")) return from_utf16(bytes, true);
  if (bytes.starts_with("\xFE\xFF")) return from_utf16(bytes, false);
  if (std::string_view(bytes).substr(0, 4).contains('\0'))
    return bad_input("the file looks like UTF-16 with no byte-order mark, or UTF-32; save it as UTF-8");
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (!bytes.contains('\n')) bytes = replace_all(bytes, "\r", "\n");
  std::uint32_t line = 1;
  for (std::size_t at = 0; at < bytes.size();) {
    const auto c = next_utf8(bytes, at);
    if (!c)
      return Failure(Error{"this is not UTF-8 text; save the file as UTF-8", Fault::bad_input, 0, line});
    if (*c == '\n') ++line;
  }
  return bytes;
}

/// Returns how many values it reached.
std::size_t set_lines(Json& value, std::uint32_t line) {
  value.set_line(line);
  std::size_t count = 1;
  for (Json& item : value.items()) count += set_lines(item, line);
  for (auto& member : value.members()) count += set_lines(member.second, line);
  return count;
}

}  // namespace

Result<Json> parse_document(std::string_view text) {
  const std::string_view start = trim(text);
  if (start.starts_with('{')) return parse_json(text, {.track_lines = true});
  if (start.starts_with('[')) {
    auto array = parse_json(text, {.track_lines = true});
    if (array || trim(start.substr(1)).starts_with('{')) return array;
  }
  return parse_toml(text);
}

Result<std::string> read_text(const std::string& path, std::size_t limit) {
  if (struct stat status{}; path != "-" && stat(path.c_str(), &status) == 0 &&
                            std::cmp_greater(status.st_size, limit) && S_ISREG(status.st_mode))
    return bad_input("{}: larger than the limit of {} bytes", printable(path), limit);
  auto bytes = path == "-" ? read_all(STDIN_FILENO, limit) : read_file(path, limit);
  if (!bytes) return Failure(Error{bytes.error().message, Fault::bad_input, bytes.error().code});
  auto text = decode_text(std::move(*bytes));
  if (!text) return Failure(text.error().in_file(path));
  return text;
}

Result<Json> load_document(const std::string& path) {
  const std::string text = TRY(read_text(path));
  auto document = path.ends_with(".json") ? parse_json(text, {.track_lines = true}) : parse_document(text);
  if (!document) return Failure(document.error().in_file(path));
  return document;
}

Result<std::vector<Json>> load_json_lines(const std::string& path, JsonOptions options) {
  const std::string text = TRY(read_text(path, 16 * max_document_size));
  std::vector<Json> values;
  std::uint32_t number = 0;
  std::size_t count = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    ++number;
    if (trim(line).empty()) continue;
    auto value = parse_json(line, options);
    if (!value) {
      value.error().line = number;
      value.error().message += " (each line must hold one whole JSON value)";
      if (values.empty() && trim(line).starts_with('['))
        value.error().message += "; `jq -c '.[]'` converts a list";
      return Failure(value.error().in_file(path));
    }
    count += set_lines(*value, number);
    if (count > max_values_in_lines)
      return bad_input("{} holds more than {} values; split it", printable(path), max_values_in_lines);
    values.push_back(std::move(*value));
  }
  return values;
}

}  // namespace cofferdam
