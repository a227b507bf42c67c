#include <fcntl.h>

#include <csignal>

#include "base/worker/worker.hpp"
#include "cli/command.hpp"

namespace cofferdam::cli {
Command run_command();
}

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
  // Listing the others would page in code from all over the program.
  const bool is_run = argc > 1 && std::string_view(argv[1]) == "run";
  return cofferdam::cli::dispatch(
      is_run ? std::vector{cofferdam::cli::run_command()} : cofferdam::cli::all_commands(),
      {argv + 1, argv + argc});
}
