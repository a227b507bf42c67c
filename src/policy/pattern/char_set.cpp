#include "policy/pattern/char_set.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace cofferdam::policy {
namespace {

constexpr char32_t first_surrogate = 0xD800;
constexpr char32_t last_surrogate = 0xDFFF;

/// The most readable character from `first` to `last`, after its rank. Newlines come last because other
/// engines disagree about them, and a witness should convince those too.
std::pair<std::size_t, char32_t> most_readable(char32_t first, char32_t last) {
  static constexpr std::array<CharSet::Range, 9> preferred = {{{'a', 'z'},
                                                               {'0', '9'},
                                                               {'A', 'Z'},
                                                               {'!', '~'},
                                                               {' ', ' '},
                                                               {0xA1, 0x2027},
                                                               {0x2030, last_character},
                                                               {0, '\t'},
                                                               {0, last_character}}};
  std::size_t rank = 0;
  while (first > preferred[rank].last || last < preferred[rank].first) ++rank;
  return {rank, std::max(first, preferred[rank].first)};
}

}  // namespace

CharSet::CharSet(std::vector<Range> ranges) {
  std::sort(ranges.begin(), ranges.end());
  for (const Range& range : ranges) {
    if (!ranges_.empty() && range.first <= ranges_.back().last + 1) {
      ranges_.back().last = std::max(ranges_.back().last, range.last);
    } else {
      ranges_.push_back(range);
    }
  }
}

bool CharSet::contains(char32_t character) const {
  const auto range = std::partition_point(ranges_.begin(), ranges_.end(),
                                          [&](const Range& candidate) { return candidate.last < character; });
  return range != ranges_.end() && range->first <= character;
}

CharSet CharSet::inverted() const {
  CharSet gaps;
  char32_t next = 0;
  for (const Range& range : ranges_) {
    if (range.first > next) gaps.ranges_.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  if (next <= last_character) gaps.ranges_.push_back({next, last_character});
  return gaps;
}

CharSet CharSet::united(const CharSet& other) const {
  std::vector<Range> both = ranges_;
  both.insert(both.end(), other.ranges_.begin(), other.ranges_.end());
  return CharSet(std::move(both));
}

CharSet CharSet::intersected(const CharSet& other) const {
  return inverted().united(other.inverted()).inverted();
}

CharSet CharSet::with_both_cases() const {
  std::vector<Range> both = ranges_;
  for (char32_t small = 'a'; small <= 'z'; ++small) {
    const char32_t capital = small - 'a' + 'A';
    if (contains(small) || contains(capital)) both.insert(both.end(), {{small, small}, {capital, capital}});
  }
  return CharSet(std::move(both));
}

Alphabet::Alphabet(const std::vector<CharSet>& sets) : starts_{0, last_surrogate + 1} {
  for (const CharSet& set : sets) {
    for (const CharSet::Range& range : set.ranges())
      starts_.insert(starts_.end(), {range.first, range.last + 1});
  }
  // No text holds a surrogate, so those join the run before them and never stand for a class.
  std::erase_if(starts_, [](char32_t start) {
    return start > last_character || (start >= first_surrogate && start <= last_surrogate);
  });
  std::sort(starts_.begin(), starts_.end());
  starts_.erase(std::unique(starts_.begin(), starts_.end()), starts_.end());

  std::vector<std::pair<std::pair<std::size_t, char32_t>, std::size_t>> runs;
  for (std::size_t run = 0; run < starts_.size(); ++run) {
    const char32_t last = run + 1 < starts_.size() ? starts_[run + 1] - 1 : last_character;
    runs.emplace_back(most_readable(starts_[run], last), run);
  }
  std::sort(runs.begin(), runs.end());

  classes_.resize(starts_.size());
  std::map<std::vector<bool>, std::uint32_t> by_membership;
  for (const auto& [readable, run] : runs) {
    std::vector<bool> membership;
    membership.reserve(sets.size());
    for (const CharSet& set : sets) membership.push_back(set.contains(readable.second));
    const auto [entry, is_new] = by_membership.try_emplace(std::move(membership), representatives_.size());
    if (is_new) representatives_.push_back(readable.second);
    classes_[run] = entry->second;
  }
  for (char32_t character = 0; character < ascii_.size(); ++character) ascii_[character] = search(character);
}

std::uint32_t Alphabet::search(char32_t character) const {
  const auto after = std::upper_bound(starts_.begin(), starts_.end(), character);
  return classes_[static_cast<std::size_t>(after - starts_.begin()) - 1];
}

}  // namespace cofferdam::policy
