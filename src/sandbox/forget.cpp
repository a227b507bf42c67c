#include "sandbox/forget.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <span>

#include "base/files.hpp"
#include "base/text.hpp"

namespace cofferdam::sandbox {
namespace {

/// A shorter value could match bytes that are no copy of it.
constexpr std::size_t shortest_erased_value = 12;

void erase_copies(std::span<char> memory, std::string_view value) {
  if (value.size() < shortest_erased_value) return;
  // Freeing a string overwrites its start, so the end of the value is what is searched for.
  const std::string_view tail = value.substr(value.size() - shortest_erased_value);
  char* const end = memory.data() + memory.size();
  for (char* at = memory.data();
       (at = static_cast<char*>(memmem(at, end - at, tail.data(), tail.size()))) != nullptr;) {
    at += tail.size();
    char* copy = at;
    for (auto original = value.rbegin();
         original != value.rend() && copy > memory.data() && copy[-1] == *original; ++original) {
      *--copy = '\0';
    }
  }
}

}  // namespace

Status forget_supervisor(const std::vector<std::string>& variables) {
  // proc(5): after the name come fields 3 and on; 47 is the heap's start, and 48 to 51 bound the two blocks.
  const std::string stat = TRY(read_file("/proc/self/stat"));
  const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 2), ' ');
  if (fields.size() < 49) return fail("/proc/self/stat is too short");
  const auto address = [&](std::size_t field) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<char*>(parse_int(fields[field - 3]).value_or(0));
  };
  if (address(47) == nullptr || address(48) == nullptr) return fail("/proc/self/stat hides our addresses");

  for (const std::string& name : variables) {
    if (const char* value = std::getenv(name.c_str()))
      erase_copies({address(47), static_cast<char*>(sbrk(0))}, value);
  }
  std::memset(address(48), 0, address(51) - address(48));
  char name[16] = {};
  prctl(PR_GET_NAME, name);
  std::string_view(name).copy(address(48), address(49) - address(48) - 1);
  clearenv();
  return {};
}

}  // namespace cofferdam::sandbox
