// Internal: inside a run, has the git object on standard input signed outside, and prints the signature.
#include <sys/socket.h>
#include <unistd.h>
#include "base/os/fd.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "net/sockets.hpp"
#include "run/machine/git_signer.hpp"
#include "workspace/git/signable.hpp"

namespace cofferdam::cli {
namespace {

Result<int> ask_for_signature(const Arguments& /*arguments*/, const Environment& /*host*/) {
  const std::string object = TRY(read_all(STDIN_FILENO, workspace::max_signable));
  const Fd signer = TRY(net::connect_to(*net::SocketAddress::numeric(run::signer_address, run::signer_port),
                                        std::chrono::minutes(1)));
  TRY(write_all(signer.get(), object));
  shutdown(signer.get(), SHUT_WR);
  const std::string answer = TRY(read_all(signer.get(), workspace::max_signable));
  if (!answer.starts_with(run::signature_start))
    return refuse("this was not signed: {}", printable(trim(answer)));
  TRY(write_all(STDOUT_FILENO, answer));
  return exit_yes;
}

}  // namespace

Command git_sign_command() {
  return {.name = "git-sign", .action = ask_for_signature};
}

}  // namespace cofferdam::cli
