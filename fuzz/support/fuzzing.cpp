#include "support/fuzzing.hpp"

#include <sys/socket.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <tuple>

#include "base/worker/worker.hpp"

namespace cofferdam::fuzz {

/// As `main` does. Otherwise a worker would be one more fuzzer.
// NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer declares it.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  become_worker_if_asked(*argc, *argv);
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  return 0;
}

void require(bool holds, std::string_view promise) {
  if (holds) return;
  std::ignore = write_all(fileno(stderr), fmt::format("broken: {}\n", printable(promise)));
  std::abort();
}

TempFolder scratch_folder() {
  return must(TempFolder::make("/dev/shm"));
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

Script::Script(std::string_view lines) {
  // So few that the socket's buffer takes them all.
  constexpr int most_lines = 32;
  lines = lines.substr(0, 16384);
  auto [first, second] = must(make_socket_pair());
  const Channel peer(must(duplicate(second.get())));
  for (int count = 0; count < most_lines && !lines.empty(); ++count) {
    const std::string_view line = take_line(lines);
    if (line.starts_with('!')) {
      must(write_all(peer.fd(), line.substr(1)));
    } else if (line.starts_with('+') || line.starts_with('=')) {
      const Fd brought = line[0] == '+' ? must(make_pipe()).read : Fd(socket(AF_INET, SOCK_STREAM, 0));
      must(peer.send(parse_json(line.substr(1)).value_or(Json()), {brought.get()}));
    } else {
      const auto size = static_cast<std::uint32_t>(line.size());
      must(write_all(peer.fd(), std::string(reinterpret_cast<const char*>(&size), sizeof size).append(line)));
    }
  }
  shutdown(peer.fd(), SHUT_WR);
  ours = std::move(first);
  peers = std::move(second);
}

}  // namespace cofferdam::fuzz
