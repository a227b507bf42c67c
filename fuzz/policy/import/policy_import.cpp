// The input is another tool's policy. What is imported loads, unless it is past one of the limits.
#include <cstdlib>

#include "policy/import/import.hpp"
#include "policy/rules/policy.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace policy = cofferdam::policy;
  const auto document = cofferdam::parse_json({reinterpret_cast<const char*>(data), size});
  if (!document) return 0;
  const auto imported = policy::looks_like_claude_code(*document)
                            ? policy::import_claude_code(*document, {"/s", "/h", "/w"})
                            : policy::import_progent(*document);
  if (!imported) return 0;
  const auto loaded = policy::Policy::from_rules(imported->rules.items());
  if (!loaded && !loaded.error().message.contains(" than ")) std::abort();
  return 0;
}
