// cofferdam-probe: `cofferdam probe` and `cofferdam witness` alone, linked statically for any image.
#include <nss.h>
#include <openssl/crypto.h>

#include <csignal>

#include "base/worker/worker.hpp"
#include "cli/command.hpp"

namespace cofferdam::cli {
Command bare_probe_command();
Command bare_witness_command();
}  // namespace cofferdam::cli

int main(int argc, char** argv) {
  cofferdam::become_worker_if_asked(argc, argv);
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGCHLD, SIG_DFL);
  // The image's own settings may name plug-ins, which were built for another C library than the one in here.
  __nss_configure_lookup("hosts", "files dns");
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);

  std::vector<std::string> words(argv + 1, argv + argc);
  if (words.empty() ||
      (words.front() != "probe" && words.front() != "witness" && words.front() != "--version")) {
    words.insert(words.begin(), "probe");
  }
  return cofferdam::cli::dispatch(
      {cofferdam::cli::bare_probe_command(), cofferdam::cli::bare_witness_command()}, words);
}
