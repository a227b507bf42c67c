#include <sys/mman.h>

#include "sandbox/backend.hpp"

// cmake/Guest.cmake puts the program between these.
extern "C" const char cofferdam_guest_start[];
extern "C" const char cofferdam_guest_end[];

namespace cofferdam::sandbox {

std::string_view guest_program() {
  return {&cofferdam_guest_start[0], &cofferdam_guest_end[0]};
}

Result<Fd> open_guest_program() {
  constexpr unsigned executable = 0x10;  // MFD_EXEC. Before Linux 6.3 it is unknown, and needless.
  Fd program(memfd_create("guest", MFD_CLOEXEC | executable));
  if (!program && errno == EINVAL) program.reset(memfd_create("guest", MFD_CLOEXEC));
  if (!program && errno == EACCES)
    return fail(
        "this machine runs no program from memory, which the sandbox needs: set vm.memfd_noexec to 1");
  if (!program) return fail_errno("cannot hold the sandbox's own program");
  const Status written = write_all(program.get(), guest_program());
  if (!written) return Failure(written.error().within("cannot hold the sandbox's own program"));
  return program;
}

}  // namespace cofferdam::sandbox
