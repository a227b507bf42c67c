#include "sandbox/native/forget.hpp"

#include <sys/prctl.h>

#include <cstdlib>
#include <cstring>

#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace cofferdam::sandbox {

Status forget_supervisor() {
  // proc(5): after the name come fields 3 and on; 48 to 51 bound the two blocks.
  const std::string stat = TRY(read_file("/proc/self/stat"));
  const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 2), ' ');
  if (fields.size() < 49) return fail("/proc/self/stat is too short");
  const auto address = [&](std::size_t field) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<char*>(parse_int(fields[field - 3]).value_or(0));
  };
  if (address(48) == nullptr) return fail("/proc/self/stat hides our addresses");

  std::memset(address(48), 0, address(51) - address(48));
  char name[16] = {};
  prctl(PR_GET_NAME, name);
  std::string_view(name).copy(address(48), address(49) - address(48) - 1);
  clearenv();
  return {};
}

}  // namespace cofferdam::sandbox
