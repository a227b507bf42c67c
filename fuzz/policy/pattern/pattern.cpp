// The input is a pattern, a newline and a text. The table, a walk of the automaton and a walk of its mirror
// image must agree, and a whole match is also a match somewhere.
#include "policy/pattern/pattern.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/text/text.hpp"

namespace cofferdam::policy {
namespace {

bool walks_to_acceptance(const Automaton& automaton, const std::u32string& text) {
  Walker walker(automaton);
  Automaton::StateSet set = walker.start();
  for (const char32_t character : text) set = walker.step(set, character);
  return walker.accepts(set);
}

void check_pattern(const std::string& regex, std::string_view text) {
  PatternCompiler compiler;
  const Result<PatternPtr> whole = compiler.compile(regex, Extent::whole);
  const Result<PatternPtr> anywhere = compiler.compile(regex, Extent::anywhere);
  if (!whole || !anywhere) return;
  std::u32string characters;
  for (std::size_t at = 0; at < text.size();) characters += next_utf8(text, at).value_or(0xFFFD);
  const bool matches = (*whole)->matches(text);
  if (matches != walks_to_acceptance((*whole)->automaton(), characters)) std::abort();
  std::reverse(characters.begin(), characters.end());
  if (matches != walks_to_acceptance((*whole)->automaton().reversed(), characters)) std::abort();
  if (matches && !(*anywhere)->matches(text)) std::abort();
}

}  // namespace
}  // namespace cofferdam::policy

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::size_t end = std::min(input.find('\n'), size);
  cofferdam::policy::check_pattern(std::string(input.substr(0, end)),
                                   input.substr(std::min(end + 1, size), 256));
  return 0;
}
