// Sets of Unicode characters, and the classes of characters that some sets cannot tell apart.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

namespace cofferdam::policy {

inline constexpr char32_t last_character = 0x10FFFF;

class CharSet {
 public:
  struct Range {
    char32_t first;
    char32_t last;
    friend auto operator<=>(const Range&, const Range&) = default;
  };

  CharSet() = default;
  CharSet(std::initializer_list<Range> ranges) : CharSet(std::vector<Range>(ranges)) {}
  /// In any order, and they may overlap.
  explicit CharSet(std::vector<Range> ranges);
  static CharSet of(char32_t character) { return {{character, character}}; }
  static CharSet everything() { return {{0, last_character}}; }
  /// What `\w` takes.
  static CharSet word() { return {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}}; }
  /// What `\p{NAME}` takes, for a general category or a script. Takes milliseconds.
  static std::optional<CharSet> unicode_class(std::string_view name);

  [[nodiscard]] bool contains(char32_t character) const;
  [[nodiscard]] bool empty() const { return ranges_.empty(); }
  [[nodiscard]] const std::vector<Range>& ranges() const { return ranges_; }

  [[nodiscard]] CharSet inverted() const;
  [[nodiscard]] CharSet united(const CharSet& other) const;
  [[nodiscard]] CharSet intersected(const CharSet& other) const;
  /// With both cases of each ASCII letter.
  [[nodiscard]] CharSet with_both_cases() const;

  friend auto operator<=>(const CharSet&, const CharSet&) = default;

 private:
  std::vector<Range> ranges_;  ///< Sorted, with a gap between each and the next.
};

/// Splits the characters into the fewest classes such that each set holds all of a class or none of it.
class Alphabet {
 public:
  explicit Alphabet(const std::vector<CharSet>& sets);

  /// One character of each class, by class. The most readable member stands for a class, and the most
  /// readable classes come first.
  [[nodiscard]] const std::vector<char32_t>& representatives() const { return representatives_; }
  [[nodiscard]] std::uint32_t class_of(char32_t character) const {
    return character < ascii_.size() ? ascii_[character] : search(character);
  }

 private:
  [[nodiscard]] std::uint32_t search(char32_t character) const;

  std::vector<char32_t> starts_;        ///< Where each run of characters of one class begins.
  std::vector<std::uint32_t> classes_;  ///< By run.
  std::vector<char32_t> representatives_;
  std::array<std::uint32_t, 128> ascii_{};
};

}  // namespace cofferdam::policy
