#include "secrets/scan_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "secrets/detect_rules.hpp"
#include "secrets/scan.hpp"
#include "secrets/secret.hpp"

namespace cofferdam::secrets {
namespace {

constexpr std::size_t first_read_size = 65536;

bool is_opaque_content(std::string_view start) {
  // Text that merely starts like one of these has no NUL.
  if (!start.substr(0, 1024).contains('\0')) return false;
  constexpr auto signatures = std::to_array<std::string_view>({
      "\177ELF",
      "MZ",
      "\xcf\xfa\xed\xfe",
      "\xca\xfe\xba\xbe",
      {"\0asm", 4},
      "!<arch>",  // programs
      "\x1f\x8b",
      "PK\3\4",
      "\x28\xb5\x2f\xfd",
      "\3757zXZ",
      "BZh",
      "7z\xbc\xaf",  // archives
      "\x89PNG",
      "\xff\xd8\xff",
      "GIF8",
      "RIFF",
      "OggS",
      "ID3",
      "wOFF",
      "wOF2",  // media
  });
  return std::ranges::any_of(signatures, [&](std::string_view mark) { return start.starts_with(mark); });
}

/// Credentials are ASCII, so one byte of each UTF-16 unit is enough.
std::string narrow_utf16(std::string_view text) {
  const bool little_endian = text[0] == '\xff';
  std::string narrow;
  for (std::size_t at = 2; at + 1 < text.size(); at += 2) {
    const char low = text[little_endian ? at : at + 1];
    narrow += text[little_endian ? at + 1 : at] == 0 ? low : '?';
  }
  return narrow;
}

void add_known_value(std::string_view text, std::string_view value, std::string_view path,
                     std::vector<Detection>& detections) {
  const std::size_t at = value.empty() ? text.npos : rules::find_text(text, value);
  if (at == text.npos) return;
  if (std::ranges::any_of(detections, [&](const Detection& other) { return other.value == value; })) return;
  const auto line = static_cast<std::size_t>(std::ranges::count(text.substr(0, at), '\n')) + 1;
  detections.push_back(
      {{std::string(path), line, std::string(known_value_kind), fingerprint(value), {}}, std::string(value)});
}

}  // namespace

Result<std::string_view> FileSearch::read_to(int fd, std::size_t have, std::size_t size) {
  if (buffer_.size() < size) buffer_.resize(size);
  while (have < size) {
    const ssize_t count = ::read(fd, buffer_.data() + have, size - have);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return fail_errno("cannot read");
    if (count > 0) have += static_cast<std::size_t>(count);
  }
  return std::string_view(buffer_.data(), have);
}

Result<std::optional<std::vector<Detection>>> FileSearch::search(int fd, std::size_t size,
                                                                 std::string_view path) {
  std::string_view text = TRY(read_to(fd, 0, std::min(size, first_read_size)));
  if (is_opaque_content(text)) return std::nullopt;
  if (size > first_read_size) text = TRY(read_to(fd, text.size(), size));

  std::string narrow;
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = narrow = narrow_utf16(text);
  std::vector<Detection> detections = detect(text, path);
  for (const std::string_view value : known_) add_known_value(text, value, path, detections);
  return detections;
}

}  // namespace cofferdam::secrets
