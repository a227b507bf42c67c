// Any bytes must give a digest.

#include "workspace/git_index.hpp"

#include <cstdint>
#include <cstdlib>

#include "workspace/record.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace workspace = cofferdam::workspace;
  if (!workspace::is_digest(workspace::git_index_digest({reinterpret_cast<const char*>(data), size})))
    std::abort();
  return 0;
}
