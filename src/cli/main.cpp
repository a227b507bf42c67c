#include <fcntl.h>

#include <csignal>

#include "base/worker/worker.hpp"
#include "cli/command.hpp"

int main(int argc, char** argv) {
  cofferdam::become_worker_if_asked(argc, argv);
  // A closed standard descriptor would be handed out again, and then be taken for the user's.
  for (int fd = 0; fd <= 2; ++fd) {
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) return 125;
  }
  // A peer that hangs up, or a full disk quota, is an error to handle and not a reason to die.
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);
  (void)std::signal(SIGCHLD, SIG_DFL);
  return cofferdam::cli::dispatch(cofferdam::cli::all_commands(), {argv + 1, argv + argc});
}
