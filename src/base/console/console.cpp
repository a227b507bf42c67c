#include "base/console/console.hpp"

#include <termios.h>
#include <unistd.h>

#include <algorithm>

#include "base/os/fd.hpp"
#include "base/text/text.hpp"

namespace cofferdam {
namespace {

/// A result that cannot be delivered must not look like success. A closed pipe ends us quietly, as SIGPIPE
/// would.
void write_result(std::string_view text) {
  const Status written = write_all(STDOUT_FILENO, text);
  if (written) return;
  if (written.error().code == EPIPE) _exit(141);
  notice("standard output: " + written.error().message);
  _exit(static_cast<int>(Fault::no_answer));
}

}  // namespace

void print_line(std::string_view text) {
  write_result(printable_lines(text) + "\n");
}

void print_json(const Json& value) {
  write_result(value.dump() + "\n");
}

void notice(std::string_view text) {
  (void)write_all(STDERR_FILENO, "cofferdam: " + printable_lines(text) + "\n");
}

bool can_ask() {
  return isatty(STDERR_FILENO) == 1 && tcgetpgrp(STDIN_FILENO) == getpgrp();
}

std::optional<std::string> ask(std::string_view question) {
  if (!can_ask()) return std::nullopt;
  (void)write_all(STDERR_FILENO, printable_lines(question) + " ");
  std::string answer;
  // A byte at a time, so that what is typed ahead stays for the command.
  for (auto byte = read_some(STDIN_FILENO, 1); byte && !byte->empty(); byte = read_some(STDIN_FILENO, 1)) {
    if (*byte == "\n") return std::string(trim(answer));
    answer += *byte;
  }
  (void)write_all(STDERR_FILENO, "\n");
  return std::nullopt;
}

bool confirm(std::string_view question, bool usual) {
  while (const auto answer = ask(fmt::format("{} {}", question, usual ? "[Y/n]" : "[y/N]"))) {
    const std::string word = lower(*answer);
    if (word.empty()) return usual;
    if (word == "y" || word == "yes") return true;
    if (word == "n" || word == "no") return false;
  }
  return false;
}

Progress::Progress(std::string label)
    : label_(std::move(label)),
      terminal_(isatty(STDERR_FILENO) == 1),
      next_(Millis(terminal_ ? 500 : 5000)) {}

Progress::~Progress() {
  if (drawn_) (void)write_all(STDERR_FILENO, "\r\x1b[K");
}

void Progress::update(std::size_t done, std::size_t total) {
  if (!next_.passed()) return;
  next_ = Deadline(Millis(terminal_ ? 100 : 5000));
  const std::string count = total > 0 ? fmt::format("{}/{}", done, total) : std::to_string(done);
  if (!terminal_) return notice(fmt::format("{}: {}", label_, count));
  constexpr std::size_t width = 30;
  const std::string bar(total > 0 ? std::min(done, total) * width / total : 0, '#');
  (void)write_all(STDERR_FILENO, fmt::format("\r{} [{:<{}}] {}\x1b[K", printable(label_), bar, width, count));
  drawn_ = true;
}

}  // namespace cofferdam
