// The frames that go on do not depend on how the bytes were cut.
#include <cstdlib>

#include "broker/inspect/filter.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam::broker;
  const std::string input(reinterpret_cast<const char*>(data), size);
  const Vault vault;
  const auto pass = [&](std::size_t step) -> std::optional<std::string> {
    const auto filter = make_frame_filter([&] { return make_scrub_filter(vault, {}); });
    std::string output;
    for (std::size_t at = 0; at < size; at += step) {
      std::string piece = input.substr(at, step);
      if (!filter->pass(piece, false)) return std::nullopt;
      output += piece;
    }
    return output;
  };
  if (pass(size) != pass(3)) std::abort();
  return 0;
}
