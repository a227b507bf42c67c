// The input is a command line. Only one that was read to its end is ever called plain.
#include <cstdlib>

#include "policy/shell/parts.hpp"
#include "policy/shell/script.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace policy = cofferdam::policy;
  const std::string line(reinterpret_cast<const char*>(data), size);
  const cofferdam::Json parts =
      policy::parts_of({"Bash", cofferdam::Json::object({{"command", line}})}, "/work");
  if (parts["plain"].is_true() && !policy::parse_shell(line).is_whole) std::abort();
  return 0;
}
