// The internal command by which `serve` and `batch` give each sandbox a process.
#include "fleet/hold.hpp"

#include <fcntl.h>

#include "cli/command.hpp"
#include "fleet/launch.hpp"

namespace cofferdam::cli {
namespace {

Result<int> hold_for_parent(const Arguments& /*arguments*/, const Environment& host) {
  if (fcntl(fleet::holder_descriptor, F_SETFD, FD_CLOEXEC) != 0) {
    return bad_input("`hold` is started by `serve` and `batch`, not by hand");
  }
  TRY(fleet::hold_run(Channel(Fd(fleet::holder_descriptor)), host));
  return exit_yes;
}

}  // namespace

Command hold_command() {
  return {.name = "hold", .action = hold_for_parent};
}

}  // namespace cofferdam::cli
