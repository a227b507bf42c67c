// The input is two configs with a NUL between. Making the harmless part of a change must leave exactly the
// same keys to review.

#include "workspace/git/config.hpp"

#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string_view before = input.substr(0, input.find('\0'));
  const std::string_view after = input.substr(std::min(size, before.size() + 1));

  const auto settings = workspace::parse_git_config(before);
  if (settings.has_value() != workspace::risky_git_changes(before, before).empty()) std::abort();
  std::size_t end = 0;
  for (const workspace::GitSetting& setting : settings.value_or(std::vector<workspace::GitSetting>())) {
    if (setting.begin < end || setting.end <= setting.begin || setting.end > before.size()) std::abort();
    end = setting.end;
  }
  if (const auto part = workspace::harmless_git_changes(before, after)) {
    if (workspace::risky_git_changes(*part, after) != workspace::risky_git_changes(before, after))
      std::abort();
  }
  return 0;
}
