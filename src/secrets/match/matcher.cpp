// A match is at least as long as the shortest value, so the search reads only four bytes in every `stride`
// and asks a bit table whether they can lie near the start of one. Few places get an exact check.
#include "secrets/match/matcher.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <cstring>

#include "secrets/match/spelling.hpp"

namespace cofferdam::secrets {
namespace {

constexpr std::size_t gram_size = 4;
constexpr std::size_t max_stride = 29;
/// How many characters of a value decide whether an ending is held back. If all of them did, a server that
/// pauses in mid-guess and an agent that watches what arrives could learn a value one character at a time.
constexpr std::size_t anchor_size = 4;

constexpr std::size_t index_of(char byte) {
  return static_cast<unsigned char>(byte);
}

constexpr char other_case(char byte) {
  const bool letter = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
  return letter ? static_cast<char>(byte ^ 0x20) : byte;
}

/// Four bytes with one of these among them always get a closer look, so the table need not list them.
constexpr std::string_view interruptions = "%\\\r\n";

/// Bits for each byte. One that is `foreign` stands in no match.
using ByteClasses = std::array<std::uint8_t, 256>;
constexpr std::uint8_t interrupts = 1;
constexpr std::uint8_t foreign = 2;

/// Up to four bytes, as they lie in memory.
struct GramPart {
  std::uint32_t word = 0;
  std::size_t size = 0;

  GramPart() = default;
  explicit GramPart(std::string_view text) : size(std::min(text.size(), gram_size)) {
    static_assert(std::endian::native == std::endian::little);
    if (size > 0) std::memcpy(&word, text.data(), size);
  }
  friend bool operator==(const GramPart&, const GramPart&) = default;
};

/// How a window can begin within an escape of each character, without repeats. Filled as it is asked.
class EscapeEndings {
 public:
  const std::vector<GramPart>& of(char character) {
    std::vector<GramPart>& endings = by_character_[index_of(character)];
    if (!endings.empty()) return endings;
    for (const Escape& escape : escapes_of(character)) {
      for (std::size_t skipped = 1; skipped < escape.size; ++skipped) {
        GramPart ending(escape.text().substr(skipped));
        ending.word |= 0x20202020U >> (8 * (gram_size - ending.size));
        if (std::ranges::count(endings, ending) == 0) endings.push_back(ending);
      }
    }
    return endings;
  }

 private:
  std::array<std::vector<GramPart>, 256> by_character_;
};

}  // namespace

/// A set of four-byte strings that ignores case and may claim a few too many.
class GramSet {
 public:
  explicit GramSet(std::size_t values)
      : words_(std::bit_ceil(std::clamp<std::size_t>(values, 2, 256)) * 1024),
        shift_(32 - std::countr_zero(words_.size() * 64)) {}

  /// Adds the first four bytes of `head` followed by `rest`, if there are that many.
  void add(GramPart head, GramPart rest) {
    if (head.size + rest.size < gram_size) return;
    const std::uint32_t slot =
        slot_of(static_cast<std::uint32_t>(head.word | std::uint64_t{rest.word} << (8 * head.size)));
    words_[slot / 64] |= std::uint64_t{1} << (slot % 64);
  }

  /// The first of `at`, `at + stride` and so on that is in the set or is interrupted, and has no foreign
  /// byte; npos if none is.
  [[nodiscard]] std::size_t next_hit(std::string_view text, std::size_t at, std::size_t stride,
                                     const ByteClasses& classes) const {
    const std::uint64_t* words = words_.data();
    for (; at + gram_size <= text.size(); at += stride) {
      const char* gram = text.data() + at;
      const std::uint32_t slot = slot_of(gram);
      const std::uint64_t listed = (words[slot / 64] >> (slot % 64)) & 1;
      const int met = classes[index_of(gram[0])] | classes[index_of(gram[1])] | classes[index_of(gram[2])] |
                      classes[index_of(gram[3])];
      if ((listed * interrupts | met) == interrupts) return at;
    }
    return std::string_view::npos;
  }

 private:
  [[nodiscard]] std::uint32_t slot_of(const char* gram) const {
    std::uint32_t word = 0;
    std::memcpy(&word, gram, gram_size);
    return slot_of(word);
  }
  [[nodiscard]] std::uint32_t slot_of(std::uint32_t word) const {
    return ((word | 0x20202020U) * 0x9e3779b1U) >> shift_;
  }

  std::vector<std::uint64_t> words_;
  int shift_;
};

class Matcher::Index {
 public:
  explicit Index(const std::vector<Watched>& values) : grams_(values.size()) {
    for (const Watched& watched : values) {
      const std::string_view value = watched.value.reveal();
      if (value.size() < min_watched_size) continue;
      stride_ = std::min(stride_, value.size() - gram_size + 1);
      for (Spelling& spelling : spellings_of(value))
        entries_.push_back({std::move(spelling), labels_.size()});
      labels_.push_back({watched.name, watched.value.fingerprint()});
    }
    // With spellings in order, one that fails in its first characters rules out its neighbours too.
    std::ranges::sort(entries_, {}, [](const Entry& entry) {
      return std::pair(entry.spelling.encoding, entry.spelling.text.reveal());
    });
    classes_.fill(foreign);
    for (char byte = '!'; byte <= '~'; ++byte)
      classes_[index_of(byte)] = std::strchr("\"<>{}", byte) ? foreign : 0;
    EscapeEndings endings;
    for (const Entry& entry : entries_) {
      add_grams(entry.spelling, endings);
      add_start(entry);
      for (const char byte : entry.spelling.text.reveal()) classes_[index_of(byte)] = 0;
      longest_ = std::max(longest_, entry.longest_match());
    }
    for (const char byte : interruptions) classes_[index_of(byte)] = interrupts;
  }

  [[nodiscard]] std::vector<Match> search(std::string_view text, std::size_t limit) const {
    std::vector<Match> matches;
    const auto next_hit = [&](std::size_t at) { return grams_.next_hit(text, at, stride_, classes_); };
    for (std::size_t sample = next_hit(stride_ - 1); sample != std::string_view::npos;
         sample = next_hit(sample + stride_)) {
      for (std::size_t at = next_start(text, sample + 1 - stride_, sample + 1); at <= sample;
           at = next_start(text, at + 1, sample + 1)) {
        collect(text, at, matches);
        if (matches.size() >= limit) return matches;
      }
    }
    return matches;
  }

  [[nodiscard]] std::size_t unfinished_from(std::string_view text) const {
    if (text.empty()) return 0;
    const std::size_t last = text.size() - 1;
    for (std::size_t at = next_start(text, last_word(text), last); at < last;
         at = next_start(text, at + 1, last)) {
      if (is_unfinished(text.substr(at))) return at;
    }
    return is_unfinished(text.substr(last)) ? last : text.size();
  }

 private:
  struct Label {
    std::string name;
    std::string fingerprint;
  };
  struct Entry {
    Spelling spelling;
    std::size_t label;

    [[nodiscard]] std::size_t length() const { return spelling.text.reveal().size(); }
    /// Room for the longest escape of each character, and for line breaks. A stream is held back no further.
    [[nodiscard]] std::size_t longest_match() const { return (length() + 2) * (Escape::max_size + 1); }
  };

  struct Candidate {
    const Entry* entry;
    std::size_t shared;  ///< How many characters it has in common with the one before it.
  };

  /// Every uninterrupted window that can start within the first `stride_` bytes of a match.
  void add_grams(const Spelling& spelling, EscapeEndings& endings) {
    const std::string_view text = spelling.text.reveal();
    for (std::size_t at = 0; at < stride_; ++at) {
      const auto add_endings = [&, rest = GramPart(text.substr(at + 1))](char character) {
        for (const GramPart& ending : endings.of(character)) grams_.add(ending, rest);
      };
      grams_.add({}, GramPart(text.substr(at)));
      add_endings(text[at]);
      if (spelling.encoding == Encoding::hex) add_endings(other_case(text[at]));
      if (!spelling.wraps()) continue;
      add_endings('\r');
      add_endings('\n');
    }
  }

  void add_start(const Entry& entry) {
    const std::string_view text = entry.spelling.text.reveal();
    const auto add_pair = [&](char first, char second) {
      starts_.set(index_of(first) * 256 + index_of(second));
      starts_.set(index_of(first) * 256 + index_of(other_case(second)));
    };
    const auto add_first = [&](char first) {
      add_pair(first, text[1]);
      for (const char second : interruptions) add_pair(first, second);
      for (const Escape& escape : escapes_of(first)) add_pair(escape.bytes[0], escape.bytes[1]);
      std::vector<Candidate>& candidates = by_first_[index_of(first)];
      if (candidates.empty()) firsts_ += first;
      const Spelling* before = candidates.empty() ? nullptr : &candidates.back().entry->spelling;
      const bool alike = before != nullptr && before->encoding == entry.spelling.encoding;
      const auto shared = alike ? std::ranges::mismatch(text, before->text.reveal()).in1 - text.begin() : 0;
      candidates.push_back({&entry, static_cast<std::size_t>(shared)});
    };
    add_first(text[0]);
    if (entry.spelling.encoding == Encoding::hex && text[0] >= 'a') add_first(other_case(text[0]));
  }

  /// The first place from `at` whose two bytes can start a match, or `end`, which is before the last byte.
  [[nodiscard]] std::size_t next_start(std::string_view text, std::size_t at, std::size_t end) const {
    const char* bytes = text.data();
    while (at < end && !starts_[index_of(bytes[at]) * 256 + index_of(bytes[at + 1])]) ++at;
    return at;
  }

  /// Calls `visit` for each entry whose first `length` characters `text` does not contradict.
  template <class Visit>
  void read_candidates(std::string_view text, std::size_t length, const Visit& visit) const {
    const auto read_those_of = [&](char first) {
      std::size_t failed_at = std::string_view::npos;
      for (const Candidate& candidate : by_first_[index_of(first)]) {
        if (candidate.shared > failed_at) continue;
        const Reading reading = read_spelling(text.substr(0, candidate.entry->longest_match()),
                                              candidate.entry->spelling, length);
        const bool differs = reading.outcome == Reading::Outcome::differs;
        failed_at = differs ? reading.size : std::string_view::npos;
        if (!differs) visit(*candidate.entry, reading);
      }
    };
    read_those_of(text[0]);
    if (!starts_escape(text[0])) return;
    for (const char first : firsts_) {
      if (first != text[0] && may_start_with_escape(text, first)) read_those_of(first);
    }
  }

  void collect(std::string_view text, std::size_t at, std::vector<Match>& matches) const {
    read_candidates(text.substr(at), std::string_view::npos, [&](const Entry& entry, const Reading& reading) {
      if (reading.outcome != Reading::Outcome::matches) return;
      const bool escaped = entry.spelling.encoding == Encoding::plain && reading.size != entry.length();
      const Label& label = labels_[entry.label];
      matches.push_back({label.name, label.fingerprint, escaped ? Encoding::escaped : entry.spelling.encoding,
                         at, at + reading.size});
    });
  }

  /// Where the run of bytes that a match could be made of, at the end of `text`, begins. An empty line ends
  /// it.
  [[nodiscard]] std::size_t last_word(std::string_view text) const {
    const std::size_t floor = text.size() - std::min(text.size(), longest_);
    const char* bytes = text.data();
    std::size_t at = text.size();
    for (; at > floor && classes_[index_of(bytes[at - 1])] != foreign; --at) {
      if (bytes[at - 1] != '\n') continue;
      if (text.substr(at).starts_with('\n') || text.substr(at).starts_with("\r\n")) break;
    }
    return at;
  }

  [[nodiscard]] bool is_unfinished(std::string_view ending) const {
    using enum Reading::Outcome;
    bool unfinished = false;
    read_candidates(ending, anchor_size, [&](const Entry& entry, const Reading& /*anchor*/) {
      const Spelling& spelling = entry.spelling;
      if (unfinished || ending.size() >= entry.longest_match()) return;
      if (!spelling.wraps() && ending.contains('\n') && !spelling.text.reveal().contains('\n')) return;
      unfinished = read_spelling(ending, spelling, entry.length()).outcome != matches;
    });
    return unfinished;
  }

  std::vector<Label> labels_;
  std::vector<Entry> entries_;
  std::size_t stride_ = max_stride;
  std::size_t longest_ = 0;
  GramSet grams_;
  std::bitset<std::size_t{256} * 256> starts_;
  std::array<std::vector<Candidate>, 256> by_first_;
  std::string firsts_;
  ByteClasses classes_{};
};

std::string_view name_of(Encoding encoding) {
  constexpr std::array<std::string_view, 5> names = {"plain", "escaped", "base64", "hex", "compressed"};
  return names[static_cast<std::size_t>(encoding)];
}

void note_once(std::vector<Match>& matches, Match match) {
  if (std::ranges::find(matches, match.fingerprint, &Match::fingerprint) != matches.end()) return;
  match.begin = match.end = 0;
  matches.push_back(std::move(match));
}

Matcher::Matcher(const std::vector<Watched>& values) {
  const auto long_enough = [](const Watched& watched) {
    return watched.value.reveal().size() >= min_watched_size;
  };
  if (std::ranges::any_of(values, long_enough)) index_ = std::make_unique<Index>(values);
}

Matcher::~Matcher() = default;

std::optional<Match> Matcher::find(std::string_view text) const {
  if (empty()) return std::nullopt;
  std::vector<Match> matches = index_->search(text, 1);
  if (matches.empty()) return std::nullopt;
  return std::move(matches.front());
}

std::vector<Match> Matcher::find_all(std::string_view text) const {
  if (empty()) return {};
  return index_->search(text, std::string_view::npos);
}

std::string Matcher::redact(std::string_view text) const {
  std::string redacted;
  std::size_t done = 0;
  for (const Match& match : find_all(text)) {
    if (match.begin >= done) {
      redacted.append(text.substr(done, match.begin - done))
          .append("[secret ")
          .append(match.name)
          .append("]");
    }
    done = std::max(done, match.end);
  }
  return redacted.append(text.substr(done));
}

std::size_t Matcher::unfinished_from(std::string_view text) const {
  return empty() ? text.size() : index_->unfinished_from(text);
}

}  // namespace cofferdam::secrets
