// Any bytes must give a digest.

#include "workspace/git/index.hpp"

#include <cstdint>
#include <cstdlib>

#include "storage/record.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam;
  if (!storage::is_digest(workspace::git_index_digest({reinterpret_cast<const char*>(data), size})))
    std::abort();
  return 0;
}
