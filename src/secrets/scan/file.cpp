#include "secrets/scan/file.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text/text.hpp"
#include "secrets/secret.hpp"

namespace cofferdam::secrets {
namespace {

/// The width of the units if `bytes` starts with four characters below U+0100 in UTF-16 or UTF-32; else 0.
/// Seen from its first character on, big-endian text looks the same as little-endian.
std::size_t width_of_wide_text(std::string_view bytes) {
  for (const std::size_t width : {2, 4}) {
    std::size_t at = 0;
    while (at < 4 * width && at < bytes.size() && (bytes[at] == 0) == (at % width != 0)) ++at;
    if (at == 4 * width) return width;
  }
  return 0;
}

/// `bytes` with a byte for each character of its wide stretches, wherever they begin: a shell may append
/// UTF-16 to a file of UTF-8, with or without a byte-order mark. Empty if it has none.
std::string narrow_wide_text(std::string_view bytes) {
  std::string narrow;
  std::size_t copied = 0;
  for (std::size_t at = bytes.find('\0', 1); at != bytes.npos; at = bytes.find('\0', at + 1)) {
    const std::size_t width = bytes[at - 1] == 0 ? 0 : width_of_wide_text(bytes.substr(at - 1));
    if (width == 0) continue;
    const std::string_view zeros("\0\0\0", width - 1);
    std::size_t end = --at;
    while (end < bytes.size() && bytes[end] != 0 && bytes.substr(end + 1).starts_with(zeros)) end += width;
    // A last character with no zeros after it is big-endian, so what seemed the first may be the byte before.
    const bool starts_early = end + 1 == bytes.size() && (at == 0 || bytes[at - 1] != 0);
    std::string_view before = bytes.substr(copied, at + (starts_early ? 1 : 0) - copied);
    while (before.ends_with('\0')) before.remove_suffix(1);
    if (before.ends_with("\xff\xfe") || before.ends_with("\xfe\xff")) before.remove_suffix(2);
    narrow += before;
    if (!narrow.empty() && narrow.back() != '\n') narrow += ' ';
    for (at += starts_early ? width : 0; at < end; at += width) narrow += bytes[at];
    copied = at;
  }
  return narrow.empty() ? narrow : narrow.append(bytes.substr(copied));
}

/// Each value under its own name; and in UTF-16 too, if it is not ASCII and so would not be narrowed to
/// itself.
std::vector<Watched> forms_of_known(const std::vector<std::string>& known) {
  std::vector<Watched> forms;
  for (const std::string& value : known) {
    forms.push_back({value, Secret(value)});
    if (std::ranges::none_of(value, [](char c) { return (c & 0x80) != 0; })) continue;
    std::string little;
    std::string big;
    const auto add = [&](char32_t unit) {
      little += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
      big += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
    };
    for (std::size_t at = 0; at < value.size();) {
      const char32_t character = next_utf8(value, at).value_or(0xfffd);
      if (character > 0xffff) add(0xd7c0 + (character >> 10));
      add(character > 0xffff ? 0xdc00 + (character & 0x3ff) : character);
    }
    forms.push_back({value, Secret(little)});
    forms.push_back({value, Secret(big)});
  }
  return forms;
}

}  // namespace

bool is_opaque_content(std::string_view start) {
  // Text that merely starts like one of these has no NUL, or none so soon.
  const bool is_likely_text = start.starts_with("MZ") || start.starts_with("ID3");
  if (!start.substr(0, is_likely_text ? 8 : 1024).contains('\0')) return false;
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

ContentSearch::ContentSearch(std::vector<std::string> known)
    : known_(std::move(known)), matcher_(forms_of_known(known_)) {}

std::vector<Detection> ContentSearch::search_text(std::string_view text, FileRole role) const {
  std::vector<Detection> detections = detect(text, role);
  std::map<std::string_view, std::pair<std::size_t, bool>> places;  // The first, and whether any is encoded.
  const std::vector<Match> matches = matcher_.find_all(text);
  for (const Match& match : matches) {
    auto& [at, encoded] = places.try_emplace(match.name, match.begin, false).first->second;
    encoded = encoded || text.substr(match.begin, match.end - match.begin) != match.name;
  }
  for (const std::string& value : known_) {
    const std::size_t at = value.empty() || value.size() >= min_watched_size ? text.npos : text.find(value);
    if (at != text.npos) places.try_emplace(value, at, false);
  }
  for (const auto& [value, place] : places) {
    const auto same = std::ranges::find(detections, value, &Detection::value);
    if (same != detections.end()) {
      same->finding.encoded = same->finding.encoded || place.second;
      continue;
    }
    const auto line = static_cast<std::size_t>(std::ranges::count(text.substr(0, place.first), '\n')) + 1;
    detections.push_back({{"", line, std::string(known_value_kind), fingerprint(value), {}, place.second},
                          std::string(value)});
  }
  return detections;
}

std::vector<Detection> ContentSearch::search(std::string_view bytes, FileRole role) const {
  const std::string narrow = narrow_wide_text(bytes);
  if (narrow.empty()) return search_text(bytes, role);
  // Such a file is one value, which the bytes as they stand would garble.
  std::vector<Detection> detections =
      search_text(bytes, role == FileRole::bare_token ? FileRole::ordinary : role);
  std::set<std::string> seen;
  for (Detection& detection : detections) {
    seen.insert(detection.finding.fingerprint);
    detection.finding.encoded = true;
  }
  for (Detection& detection : search_text(narrow, role)) {
    detection.finding.encoded = true;
    if (!seen.contains(detection.finding.fingerprint)) detections.push_back(std::move(detection));
  }
  return detections;
}

}  // namespace cofferdam::secrets
