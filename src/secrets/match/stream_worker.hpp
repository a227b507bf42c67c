// Searching an agent's output and files for known values, in a process that must not decompress them itself.
// Text is matched here. From the first sign of compressed data on, a stream also goes to a confined worker.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "secrets/match/matcher.hpp"

namespace cofferdam {
class Worker;
}

namespace cofferdam::secrets {

/// One process for many streams, started when the first needs it. Not thread-safe, and neither are its
/// streams.
class StreamWorker {
 public:
  /// `watched` lists the values of the newest matcher.
  explicit StreamWorker(std::function<std::vector<Watched>()> watched);
  ~StreamWorker();

 private:
  friend class ConfinedSearcher;
  /// Adds to `found`, even if the stream cannot be searched to its end.
  Status feed(std::uint64_t stream, std::string_view bytes, const std::shared_ptr<const Matcher>& matcher,
              std::vector<Match>& found);

  std::function<std::vector<Watched>()> watched_;
  std::unique_ptr<Worker> process_;
  std::shared_ptr<const Matcher> told_;  ///< The matcher whose values the process has.
  std::vector<Match> labels_;            ///< Their names and fingerprints.
  std::uint64_t streams_ = 0;
  std::vector<std::uint64_t> ended_;  ///< Streams that it has yet to forget.
};

/// Finds what a Searcher finds. If the worker is lost, `feed` fails: the stream was not searched whole.
class ConfinedSearcher {
 public:
  ConfinedSearcher(std::shared_ptr<const Matcher> matcher, StreamWorker& worker);
  ConfinedSearcher(const ConfinedSearcher&) = delete;
  ~ConfinedSearcher();
  void use(const std::shared_ptr<const Matcher>& matcher);

  Status feed(std::string_view chunk);
  /// The first match of each value so far.
  [[nodiscard]] const std::vector<Match>& found() const { return found_; }

 private:
  std::shared_ptr<const Matcher> matcher_;
  StreamWorker& worker_;
  Scrubber scrubber_;
  std::string recent_;        ///< The last bytes, in which a signature may have begun.
  std::uint64_t stream_ = 0;  ///< Its number in the worker, once it has one.
  std::vector<Match> found_;
};

}  // namespace cofferdam::secrets
