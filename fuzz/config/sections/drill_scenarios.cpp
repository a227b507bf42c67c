// A scenario that is accepted has something to do.
#include <cstdint>
#include <cstdlib>

#include "config/sections/drill_scenario.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto document = cofferdam::parse_json({reinterpret_cast<const char*>(data), size});
  const auto scenarios = cofferdam::config::read_scenario_document(document.value_or(cofferdam::Json()));
  if (!scenarios) return 0;
  for (const cofferdam::config::Scenario& scenario : *scenarios) {
    if (scenario.steps.empty()) std::abort();
  }
  return 0;
}
