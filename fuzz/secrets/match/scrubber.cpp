// However a stream is cut, the scrubber keeps its length, finds what a search of the whole finds, and lets no
// value through.
#include <cstdint>
#include <cstdlib>
#include <string>

#include "secrets/match/matcher.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam::secrets;
  if (size < 2) return 0;
  static const auto matcher = [] {
    std::vector<Watched> values;
    values.push_back({"short", Secret("k/y%41\\k")});
    values.push_back({"long", Secret("tok_0123456789abcdefghij")});
    return std::make_shared<const Matcher>(values);
  }();
  const std::size_t step = data[0] + 1;
  const std::string_view text(reinterpret_cast<const char*>(data) + 1, size - 1);

  Scrubber scrubber(matcher);
  Searcher searcher(matcher);
  std::string output;
  for (std::size_t at = 0; at < text.size(); at += step) {
    output += scrubber.feed(text.substr(at, step));
    if (!searcher.feed(text.substr(at, step))) return 0;
  }
  output += scrubber.finish();
  if (output.size() != text.size() || matcher->find(output)) std::abort();
  if (scrubber.found().empty() && output != text) std::abort();
  if (matcher->find(text) && (scrubber.found().empty() || searcher.found().empty())) std::abort();
  return 0;
}
