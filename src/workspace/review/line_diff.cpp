#include "workspace/review/line_diff.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "base/text/text.hpp"

namespace cofferdam::workspace {
namespace {

using Lines = std::span<const std::string_view>;

/// Each keeps its newline, so that a missing last one is a difference.
std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

/// Myers' algorithm: a character for each line, ' ', '-' or '+'. Gives up where the texts have little in
/// common.
std::optional<std::string> shortest_edit(Lines before, Lines after) {
  constexpr std::ptrdiff_t max_edits = 2000;
  std::vector<std::vector<std::ptrdiff_t>> reach;  // By number of edits and diagonal: how far into `before`.
  const auto at = [&](std::ptrdiff_t edits, std::ptrdiff_t diagonal) {
    return reach[edits][(diagonal + edits) / 2];
  };
  const auto inserts = [&](std::ptrdiff_t edits, std::ptrdiff_t diagonal) {
    return diagonal == -edits ||
           (diagonal != edits && at(edits - 1, diagonal - 1) < at(edits - 1, diagonal + 1));
  };
  const auto entry = [&](std::ptrdiff_t edits, std::ptrdiff_t diagonal) -> std::ptrdiff_t {
    if (edits == 0) return 0;
    return inserts(edits, diagonal) ? at(edits - 1, diagonal + 1) : at(edits - 1, diagonal - 1) + 1;
  };
  for (std::ptrdiff_t edits = 0; edits <= max_edits; ++edits) {
    reach.emplace_back();
    for (std::ptrdiff_t diagonal = -edits; diagonal <= edits; diagonal += 2) {
      std::ptrdiff_t x = entry(edits, diagonal);
      while (x < std::ssize(before) && x - diagonal < std::ssize(after) && before[x] == after[x - diagonal])
        ++x;
      reach.back().push_back(x);
      if (x < std::ssize(before) || x - diagonal < std::ssize(after)) continue;
      std::string script;
      for (; edits >= 0; --edits) {
        script.append(at(edits, diagonal) - entry(edits, diagonal), ' ');
        if (edits == 0) break;
        script += inserts(edits, diagonal) ? '+' : '-';
        diagonal += script.back() == '+' ? 1 : -1;
      }
      std::reverse(script.begin(), script.end());
      return script;
    }
  }
  return std::nullopt;
}

std::string diff_line(char mark, std::string_view line) {
  return mark + printable_lines(line) + (line.ends_with('\n') ? "" : "\n\\ No newline at end of file\n");
}

}  // namespace

std::string line_diff(std::string_view before, std::string_view after) {
  constexpr std::size_t context = 3;
  const std::vector<std::string_view> old_lines = lines_of(before);
  const std::vector<std::string_view> new_lines = lines_of(after);
  const std::string script =
      shortest_edit(old_lines, new_lines)
          .value_or(std::string(old_lines.size(), '-') + std::string(new_lines.size(), '+'));
  std::string text;
  std::size_t old_at = 0;
  std::size_t new_at = 0;
  for (std::size_t at = 0, first = script.find_first_not_of(' '); first != std::string::npos;
       first = script.find_first_not_of(' ', at)) {
    const std::size_t skipped = first - std::min(first - at, context) - at;
    at += skipped;
    const std::size_t old_start = old_at += skipped;
    const std::size_t new_start = new_at += skipped;
    const std::size_t gap = script.find(std::string(2 * context + 1, ' '), first);
    const std::size_t end = std::min(script.size(), script.find_last_not_of(' ', gap) + 1 + context);
    std::string hunk;
    for (; at < end; ++at) {
      hunk += diff_line(script[at], script[at] == '+' ? new_lines[new_at] : old_lines[old_at]);
      old_at += script[at] != '+' ? 1 : 0;
      new_at += script[at] != '-' ? 1 : 0;
    }
    text +=
        fmt::format("@@ -{},{} +{},{} @@\n{}", old_start + (old_at > old_start ? 1 : 0), old_at - old_start,
                    new_start + (new_at > new_start ? 1 : 0), new_at - new_start, hunk);
  }
  return text;
}

}  // namespace cofferdam::workspace
