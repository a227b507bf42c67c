#include "base/os/memory_file.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace cofferdam {

Result<Fd> memory_file(std::string_view content) {
  Fd file(memfd_create("input", MFD_CLOEXEC));
  if (!file) return fail_errno("cannot make a file in memory");
  TRY(write_all(file.get(), content));
  if (lseek(file.get(), 0, SEEK_SET) != 0) return fail_errno("cannot rewind a file in memory");
  return file;
}

}  // namespace cofferdam
