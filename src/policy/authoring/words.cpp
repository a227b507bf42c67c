#include "policy/authoring/words.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include "base/embedded.hpp"
#include "base/text/text.hpp"

namespace cofferdam::policy {

EmbeddedFiles assets();

namespace {

using WordLine = std::set<std::string, std::less<>>;

const std::multimap<std::string, WordLine, std::less<>>& word_lines() {
  static const auto lines = [] {
    std::multimap<std::string, WordLine, std::less<>> read;
    for (const std::string_view line : split(assets().find("words.txt").value_or(""), '\n')) {
      if (line.empty() || line.starts_with('#')) continue;
      const std::vector<std::string> words = words_in(line);
      read.emplace(words.front(), WordLine(words.begin() + 1, words.end()));
    }
    return read;
  }();
  return lines;
}

}  // namespace

std::vector<std::string> words_in(std::string_view name) {
  std::vector<std::string> words = {""};
  bool after_small = false;
  for (const char character : name) {
    const auto byte = static_cast<unsigned char>(character);
    const bool is_part = std::isalnum(byte) != 0 || byte >= 0x80;
    if ((!is_part || (after_small && std::isupper(byte) != 0)) && !words.back().empty()) words.emplace_back();
    if (is_part) words.back() += static_cast<char>(std::tolower(byte));
    after_small = std::islower(byte) != 0;
  }
  if (words.size() > 1 && words.back().empty()) words.pop_back();
  return words;
}

bool is_listed(std::string_view list, std::string_view word) {
  const auto [first, last] = word_lines().equal_range(list);
  return std::any_of(first, last, [&](const auto& line) { return line.second.contains(word); });
}

std::string stem_of(std::string word) {
  if (word.size() > 4 && word.ends_with("ies")) word.replace(word.size() - 3, 3, "y");
  for (const std::string_view ending : {"s", "ing", "ed", "e"}) {
    if (word.size() >= ending.size() + 3 && word.ends_with(ending) && !word.ends_with("ss"))
      word.resize(word.size() - ending.size());
  }
  return word;
}

std::vector<std::string> subjects_of(std::string_view task) {
  std::set<std::string> own;
  for (const std::string& word : words_in(task)) own.insert(stem_of(word));
  for (const std::string& word : words_in(replace_all(lower(task), "-", ""))) own.insert(stem_of(word));
  std::set<std::string> all = own;
  const auto [first, last] = word_lines().equal_range(std::string_view("subject"));
  for (auto line = first; line != last; ++line) {
    if (std::ranges::none_of(line->second,
                             [&](const std::string& word) { return own.contains(stem_of(word)); }))
      continue;
    for (const std::string& word : line->second) all.insert(stem_of(word));
  }
  return {all.begin(), all.end()};
}

}  // namespace cofferdam::policy
