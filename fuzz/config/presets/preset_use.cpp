// Whatever options presets are given, expanding them a second time changes nothing.
#include <cstdint>
#include <cstdlib>

#include "base/json/document.hpp"
#include "config/presets/presets.hpp"
#include "config/trust/grants.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam;
  const auto written = parse_toml({reinterpret_cast<const char*>(data), size});
  if (!written) return 0;
  const Environment host{.home = "/made-up/home", .directory = "/made-up/project"};
  config::Origin origin{host, host.directory};
  const auto expanded = config::expand_presets(*written, origin);
  if (!expanded) return 0;
  const auto again = config::expand_presets(*expanded, origin);
  if (!again || !config::describe_changes(*expanded, *again).empty()) std::abort();
  return 0;
}
