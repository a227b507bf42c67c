// The input is an index, a loose object, and a pack with its index. Reading ends, and keeps to its limit.
#include "secrets/scan/git_files.hpp"

#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace secrets = cofferdam::secrets;
  constexpr std::size_t limit = 1 << 16;
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  if (secrets::blob_ids(file, file, {"a", "tests/a"}).size() > 2) std::abort();
  secrets::shared_index_id(file);
  secrets::loose_blob(file, limit);

  // A pack's index with one object, which starts at the usual place.
  const std::string id(20, 'a');
  std::string index = std::string("\377tOc\0\0\0\2", 8) + std::string(1023, '\0') + '\1' + id;
  index += std::string(7, '\0') + '\14';
  if (secrets::packed_blob(index, file, id, limit).value_or("").size() > limit) std::abort();
  secrets::packed_blob(file, file, id, limit);
  return 0;
}
