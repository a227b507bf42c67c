// What follows the commands of a push changes nothing about them, and no ref can climb out of its folder.
#include <cstdlib>

#include "broker/inspect/git.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam::broker;
  const std::string body(reinterpret_cast<const char*>(data), size);
  const auto commands = parse_push_commands(body).value_or(std::nullopt);
  if (!commands) return 0;
  for (const RefUpdate& update : commands->updates) {
    if (!update.ref.starts_with("refs/") || update.ref.contains("..") || update.ref.contains('\n'))
      std::abort();
  }
  if (reject_push(parse_push_commands(body + body).value().value(), "no") != reject_push(*commands, "no"))
    std::abort();
  return 0;
}
