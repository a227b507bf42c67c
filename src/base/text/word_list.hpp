// Short, fixed sets of words, which are written as one string with spaces between them.
#pragma once

#include <string_view>

namespace cofferdam {

/// Whether `word` is one of those in `list`. An empty one never is, nor is one with a space.
constexpr bool lists_word(std::string_view list, std::string_view word) {
  if (word.empty() || word.contains(' ')) return false;
  for (std::size_t at = list.find(word); at != std::string_view::npos; at = list.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) return true;
  }
  return false;
}

}  // namespace cofferdam
