// Whatever would be signed opens as git's objects do, and so can pass for nothing else.
#include "workspace/git/signable.hpp"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const auto found = cofferdam::workspace::read_signable(text);
  if (!found) return 0;
  if (!text.starts_with((found->is_tag ? "object " : "tree ") + found->object + "\n") ||
      !text.contains("\n\n") || found->subject.contains('\n'))
    std::abort();
  return 0;
}
