// A response gives the same figures however it is cut.
#include "broker/inspect/tokens.hpp"

#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam::broker;
  const std::string_view response(reinterpret_cast<const char*>(data), size);
  UsageReader whole;
  whole.feed(response);
  UsageReader halves;
  halves.feed(response.substr(0, size / 2));
  halves.feed(response.substr(size / 2));
  if (whole.tokens() != halves.tokens()) std::abort();
  AmazonEventReader().feed(response, whole);
  return 0;
}
