// All that a probe or a witness reads from others. What is accepted is written and read back the same.
#include "gate/witness/wire.hpp"

#include <cstdint>
#include <cstdlib>

#include "gate/foreign/trial.hpp"
#include "gate/foreign/way.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace gate = cofferdam::gate;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  for (const std::string& value : gate::find_one_time_values(text)) {
    if (gate::find_one_time_values(value) != std::vector{value}) std::abort();
  }
  if (gate::parse_name_servers(text).empty()) std::abort();
  std::ignore = gate::Way::parse("proxy", text);

  const cofferdam::Json json = cofferdam::parse_json(text).value_or(cofferdam::Json());
  if (const auto question = gate::WitnessQuestion::parse(json)) {
    if (gate::WitnessQuestion::parse(question->to_json()).value().targets != question->targets) std::abort();
  }
  if (const auto trial = gate::Trial::parse(json)) {
    const auto again = gate::Trial::parse(trial->to_json());
    if (again && again->report.verdict() != trial->report.verdict()) std::abort();
  }
  return 0;
}
