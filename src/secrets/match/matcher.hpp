// Finds known values in text and in streams, however they are spelled: plain, in base64 at any alignment and
// in either alphabet, or in hex; wrapped into lines or not; with any of the characters in percent or JSON
// escapes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "secrets/decode/decompressor.hpp"
#include "secrets/secret.hpp"

namespace cofferdam::secrets {

/// A shorter value would be found in innocent data, so it is not looked for.
inline constexpr std::size_t min_watched_size = 6;

/// A value to look for. Several may share a name, such as a token and the one that it replaced.
struct Watched {
  std::string name;
  Secret value;
};

enum class Encoding : std::uint8_t { plain, escaped, base64, hex, compressed };
std::string_view name_of(Encoding encoding);

struct Match {
  std::string name;
  std::string fingerprint;
  Encoding encoding = Encoding::plain;
  std::size_t begin = 0;  ///< Offsets into the text. A stream's matches have none.
  std::size_t end = 0;
};

/// Appends `match` unless its value is in `matches` already.
void note_once(std::vector<Match>& matches, Match match);

/// Immutable, so threads may share it. With no values it costs nothing to build or to use.
class Matcher {
 public:
  explicit Matcher(const std::vector<Watched>& values = {});
  Matcher(const Matcher&) = delete;
  ~Matcher();

  [[nodiscard]] bool empty() const { return index_ == nullptr; }
  [[nodiscard]] std::optional<Match> find(std::string_view text) const;
  /// In order of `begin`. Matches may overlap.
  [[nodiscard]] std::vector<Match> find_all(std::string_view text) const;
  /// `text` with "[secret NAME]" for each match.
  [[nodiscard]] std::string redact(std::string_view text) const;
  /// Where the end of `text` may be the start of a match; `text.size()` if it cannot be.
  [[nodiscard]] std::size_t unfinished_from(std::string_view text) const;

 private:
  class Index;
  std::unique_ptr<const Index> index_;
};

/// Passes a stream on with each match overwritten by as many "*", so that its length stays. It holds back
/// only an ending that may start a match: never a finished server-sent event. Not thread-safe.
class Scrubber {
 public:
  explicit Scrubber(std::shared_ptr<const Matcher> matcher) : matcher_(std::move(matcher)) {}
  /// For a long stream, when the values have changed.
  void use(std::shared_ptr<const Matcher> matcher) { matcher_ = std::move(matcher); }

  /// What can be sent on now. It points into `chunk`, with no copy, or into this; it lasts until the next
  /// call.
  std::string_view feed(std::string_view chunk);
  /// What was held back. A new stream may follow.
  std::string_view finish();
  /// The first match of each value so far.
  [[nodiscard]] const std::vector<Match>& found() const { return found_; }

 private:
  std::string_view pass(std::string_view text, std::size_t unfinished);

  std::shared_ptr<const Matcher> matcher_;
  std::string tail_;         ///< The ending that may start a match, as it came.
  std::size_t sent_ = 0;     ///< How much of `tail_` went on all the same.
  std::size_t covered_ = 0;  ///< How much of `tail_` belongs to a match that began before it.
  std::string joined_;
  std::string masked_;
  std::vector<Match> found_;
};

/// Searches a stream and whatever is compressed within it, declared or not: gzip, zlib (so git's packs),
/// zstd, zip entries and gzip in base64, at any offset and nested. Not thread-safe.
class Searcher {
 public:
  /// `declared` is the stream's Content-Encoding, if it has one.
  explicit Searcher(std::shared_ptr<const Matcher> matcher, std::optional<Coding> declared = std::nullopt);
  Searcher(Searcher&&) noexcept;
  Searcher& operator=(Searcher&&) noexcept;
  ~Searcher();
  void use(const std::shared_ptr<const Matcher>& matcher);

  /// The bytes, still compressed, that may be sent on if `found` is empty; they last as a Scrubber's do. A
  /// decompression bomb, or a stream that is not in its declared coding, is bad input.
  Result<std::string_view> feed(std::string_view chunk);
  /// What was held back.
  std::string_view finish();
  /// The first match of each value so far.
  [[nodiscard]] const std::vector<Match>& found() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cofferdam::secrets
