// The input is a loose object or a pack. The search ends, and finds at least what stands in it uncompressed.
#include "secrets/scan/git_objects.hpp"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  const auto search = cofferdam::secrets::search_git_objects(file, {"sesame"}, 1 << 20);
  if (search.found.size() > 1 || (file.contains("sesame") && search.found.empty())) std::abort();
  return 0;
}
