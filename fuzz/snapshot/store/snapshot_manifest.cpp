// A manifest that is accepted must be written back in a form that reads the same.

#include <cstdint>
#include <cstdlib>

#include "snapshot/store/manifest.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using cofferdam::snapshot::Manifest;
  const auto manifest = Manifest::parse({reinterpret_cast<const char*>(data), size});
  if (!manifest) return 0;
  const auto again = Manifest::parse(manifest->text());
  if (!again || again->text() != manifest->text()) std::abort();
  return 0;
}
