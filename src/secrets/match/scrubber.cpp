#include <algorithm>

#include "secrets/match/matcher.hpp"

namespace cofferdam::secrets {
namespace {

/// Any line may end in the first characters of wrapped base64. Holding so little would stall protocols that
/// wait for whole lines, and letting it go gives away two bytes of a value at most.
bool is_short_line_ending(std::string_view tail) {
  return tail.find_first_of("\r\n") <= 3 && tail.find('\n') == tail.size() - 1;
}

}  // namespace

std::string_view Scrubber::feed(std::string_view chunk) {
  if (!tail_.empty()) chunk = joined_.assign(tail_).append(chunk);
  return pass(chunk, matcher_->unfinished_from(chunk));
}

std::string_view Scrubber::finish() {
  joined_ = tail_;
  return pass(joined_, joined_.size());
}

std::string_view Scrubber::pass(std::string_view text, std::size_t unfinished) {
  std::vector<Match> matches = matcher_->find_all(text);
  std::string_view output = text;
  std::size_t covered = covered_;
  if (!matches.empty() || covered > 0) {
    masked_.assign(text).replace(0, covered, covered, '*');
    for (Match& match : matches) {
      masked_.replace(match.begin, match.end - match.begin, match.end - match.begin, '*');
      if (match.begin < unfinished) covered = std::max(covered, match.end);
      note_once(found_, std::move(match));
    }
    output = masked_;
  }
  tail_.assign(text.substr(unfinished));
  const std::size_t begin = sent_;
  const std::size_t end = is_short_line_ending(tail_) ? text.size() : std::max(begin, unfinished);
  sent_ = end - unfinished;
  covered_ = std::max(covered, unfinished) - unfinished;
  return output.substr(begin, end - begin);
}

}  // namespace cofferdam::secrets
