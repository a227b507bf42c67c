#include "sandbox/protocol/command_log.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::sandbox::protocol {
namespace {

// An entry is a name, a newline and the line that a shell was given, and ends with a NUL.
constexpr off_t command_log_size = off_t{32} << 20;
constexpr std::size_t most_programs_named = 200;
constexpr std::size_t most_shell_lines = 100;
constexpr std::size_t most_shell_lines_noted = 2000;
constexpr std::size_t longest_shell_line = 1000;

std::string line_given_to_shell(pid_t caller, std::uint64_t arguments) {
  bool is_next = false;
  for (std::uint64_t at = 1, word = 0;
       at < 6 && read_callers_bytes(caller, arguments + at * sizeof word, &word, sizeof word) && word != 0;
       ++at) {
    const std::string text = read_callers_text(caller, word).value_or("");
    if (!text.starts_with('-')) return is_next ? text.substr(0, longest_shell_line) : "";
    is_next = is_next || (!text.starts_with("--") && text.contains('c'));
  }
  return {};
}

}  // namespace

Result<Fd> make_command_log() {
  rlimit largest{};
  getrlimit(RLIMIT_FSIZE, &largest);
  Fd log(memfd_create("commands", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!log ||
      ftruncate(log.get(), static_cast<off_t>(std::min<rlim_t>(command_log_size, largest.rlim_cur))) != 0 ||
      fcntl(log.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK) != 0)
    return fail_errno("cannot make the list of commands");
  return log;
}

CommandsSeen read_command_log(int log) {
  std::string text(std::clamp<off_t>(lseek(log, 0, SEEK_CUR), 0, command_log_size), '\0');
  text.resize(std::max<ssize_t>(pread(log, text.data(), text.size(), 0), 0));
  CommandsSeen seen;
  for (std::string_view rest = text; !rest.empty() && rest.front() != '\0';) {
    const std::string_view entry = rest.substr(0, rest.find('\0'));
    rest.remove_prefix(std::min(rest.size(), entry.size() + 1));
    ++seen.total;
    const std::size_t end = std::min(entry.find('\n'), entry.size());
    const std::string name = printable(entry.substr(0, end), 80);
    if (seen.programs.size() < most_programs_named || seen.programs.contains(name)) ++seen.programs[name];
    if (end + 1 >= entry.size() || seen.shell_lines.size() == most_shell_lines) continue;
    std::string line = printable(entry.substr(end + 1), longest_shell_line);
    if (std::ranges::count(seen.shell_lines, line) == 0) seen.shell_lines.push_back(std::move(line));
  }
  return seen;
}

bool CommandLog::is_start(const seccomp_notif& call) {
  return call.data.nr == SYS_execve || call.data.nr == SYS_execveat;
}

void CommandLog::note(const seccomp_notif& start) {
  constexpr std::array<std::string_view, 4> shells = {"sh", "bash", "dash", "zsh"};
  const auto caller = static_cast<pid_t>(start.pid);
  const int first = start.data.nr == SYS_execve ? 0 : 1;
  const std::string path = read_callers_text(caller, start.data.args[first]).value_or("");
  const std::string seen_from_here =
      fmt::format("/proc/{}/{}/{}", caller, path.starts_with('/') ? "root" : "cwd", path);
  if (first == 0 && !exists(seen_from_here) && (errno == ENOENT || errno == ENOTDIR)) return;
  std::string entry = replace_all(file_name(path), "\n", " ");
  const bool has_line = std::ranges::count(shells, entry) > 0 && lines_++ < most_shell_lines_noted;
  entry += '\n' + (has_line ? line_given_to_shell(caller, start.data.args[first + 1]) : "") + '\0';
  std::ignore = write_all(log_.get(), entry);
}

}  // namespace cofferdam::sandbox::protocol
