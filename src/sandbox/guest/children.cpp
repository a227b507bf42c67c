#include "sandbox/guest/children.hpp"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/console/console.hpp"
#include "base/ipc/messages.hpp"
#include "base/os/environment.hpp"
#include "base/os/process.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/guest/credentials.hpp"
#include "sandbox/guest/lineage.hpp"
#include "sandbox/guest/observations.hpp"
#include "sandbox/guest/renames.hpp"
#include "sandbox/guest/transfer.hpp"
#include "sandbox/protocol/old_gvisor.hpp"

namespace cofferdam::sandbox::guest {
namespace {

constexpr std::size_t terminal_slot = 4;

Status lower_rlimit(decltype(RLIMIT_DATA) resource, std::uint64_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(limit.rlim_max, value);
  if (setrlimit(resource, &limit) != 0) return fail_errno("cannot set a limit");
  return {};
}

/// A group whose parent is in another session cannot be stopped by Ctrl-Z, so the command stays in the
/// guest's session if the guest could take the terminal.
void take_terminal(int terminal) {
  if (terminal >= 0 && tcgetsid(terminal) == getsid(0)) {
    setpgid(0, 0);
    tcsetpgrp(terminal, getpid());
    return;
  }
  setsid();
  if (terminal >= 0) ioctl(terminal, TIOCSCTTY, 0);
}

void reset_signals() {
  for (int number = 1; number < NSIG; ++number) (void)std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

/// Points into the lists. Not putenv, whose time grows with the square of their length.
std::vector<char*> merge_variables(const std::vector<std::string>& usual,
                                   const std::vector<std::string>& added) {
  std::map<std::string_view, const std::string*> by_name;
  for (const auto* list : {&usual, &added}) {
    for (const std::string& entry : *list)
      by_name[std::string_view(entry).substr(0, entry.find('='))] = &entry;
  }
  std::vector<char*> entries;
  entries.reserve(by_name.size() + 1);
  for (const auto& [name, entry] : by_name) entries.push_back(const_cast<char*>(entry->c_str()));
  entries.push_back(nullptr);
  return entries;
}

std::optional<std::string> find_on_path(const std::string& name, const std::vector<char*>& variables) {
  constexpr std::string_view prefix = "PATH=";
  for (const char* entry : variables) {
    if (entry == nullptr || name.contains('/') || !std::string_view(entry).starts_with(prefix)) continue;
    return Environment{.variables = {{"PATH", entry + prefix.size()}}, .directory = "."}.find_program(name);
  }
  return std::nullopt;
}

/// Ours comes last, so that it stands in only for the C library.
std::string with_preload(const std::vector<char*>& variables) {
  constexpr std::string_view prefix = "LD_PRELOAD=";
  for (const char* entry : variables) {
    if (entry != nullptr && std::string_view(entry).starts_with(prefix))
      return fmt::format("{}:{}", entry, protocol::preload_library);
  }
  return std::string(prefix) + protocol::preload_library;
}

[[noreturn]] void give_up(int status, std::string_view why) {
  notice(why);
  _exit(status);
}

}  // namespace

Status Children::limit_child() const {
  // RLIMIT_AS would break runtimes that reserve address space, such as Node.
  if (terms_.memory_rlimit) TRY(lower_rlimit(RLIMIT_DATA, *terms_.memory_rlimit));
  if (terms_.process_rlimit)
    TRY(lower_rlimit(RLIMIT_NPROC, *terms_.process_rlimit + 1));  // The guest is one.
  // A core dump can be piped to a program on the host. The kernel does not do that when the limit is 1.
  return lower_rlimit(RLIMIT_CORE, 1);
}

void Children::become_command(const protocol::Start& command, const std::vector<Fd>& descriptors,
                              const TerminalRelay& relay, const Channel& guest) const {
  const int terminal = descriptors.size() > terminal_slot ? descriptors[terminal_slot].get() : -1;
  take_terminal(terminal);
  if (const Status relayed = relay.start(terminal); !relayed) give_up(125, relayed.error().message);
  for (int stream = 0; stream < 3; ++stream) dup2(descriptors[stream + 1].get(), stream);
  if (terms_.mend_renames) {
    if (const auto listener = protocol::report_calls(protocol::Reported::renames))
      (void)post(guest, Done(), {listener->get()});
  }
  close_other_descriptors({});
  if (const Status limited = limit_child(); !limited) give_up(125, limited.error().message);
  mark_lineage(started_);
  // The image's `Env` and the config may name another home than the user's own.
  std::vector<std::string> usual = terms_.variables;
  if (!terms_.user.empty()) {
    const Result<std::string> home = become_user(command.user.empty() ? terms_.user : command.user);
    if (!home) give_up(126, home.error().message);
    const bool has_own_home = !command.user.empty() && !terms_.home_is_fixed;
    if (has_own_home) usual.push_back("HOME=" + *home);
  }
  reset_signals();

  const std::string& directory = command.directory.empty() ? terms_.directory : command.directory;
  if (chdir(join_path(terms_.directory, directory).c_str()) != 0) {
    give_up(125, fail_errno("cannot enter {}", printable(directory)).error().message);
  }
  std::vector<std::string> added = command.variables;
  if (terms_.confinement && protocol::is_old_gvisor())
    added.push_back(with_preload(merge_variables(usual, added)));
  std::vector<char*> environment = merge_variables(usual, added);
  environ = environment.data();
  const std::vector<std::string>& words = command.words;
  // `execvp` tries each folder of PATH, and each try would be counted as a command.
  if (const auto program = find_on_path(words[0], environment))
    execv(program->c_str(), c_strings(words).data());
  execvp(words[0].c_str(), c_strings(words).data());
  if (errno != ENOENT) give_up(126, fail_errno("cannot run {}", printable(words[0])).error().message);
  if (!terms_.user.empty())
    give_up(127, printable(words[0]) + ": not found in the image, or its interpreter is not");
  give_up(
      127,
      fmt::format("{}: not found in the sandbox. If it or its interpreter lies outside the system's folders, "
                  "add that folder to `read` under [files]",
                  printable(words[0])));
}

Status Children::start(const protocol::Start& command, std::vector<Fd> descriptors) {
  if (command.words.empty()) return bad_input("the command is empty");
  if (descriptors.size() < terminal_slot) return fail("the command came without its streams");
  TerminalRelay relay;
  if (command.relayed)
    relay = TRY(TerminalRelay::open(*command.relayed, descriptors.at(terminal_slot),
                                    std::span(descriptors).subspan(1, 3)));
  else if (descriptors.size() > terminal_slot)
    ioctl(descriptors[terminal_slot].get(), TIOCSCTTY, 0);
  auto [ours, theirs] = TRY(Channel::make_pair());
  ++started_;
  const pid_t pid = fork();
  if (pid < 0) return fail_errno("cannot start the command");
  if (pid == 0) become_command(command, descriptors, relay, theirs);
  theirs = Channel();
  // Either the listener arrives or the channel closes; by then the child has its own process group.
  if (auto sent = take<Done>(ours, Millis(10'000)))
    std::ranges::move(sent->descriptors, std::back_inserter(rename_listeners_));
  relay.follow();
  commands_.emplace(pid, Followed{Channel(std::move(descriptors[0])), started_, std::move(relay)});
  return {};
}

Status Children::transfer(const protocol::Transfer& order, std::vector<Fd> descriptors) {
  if (descriptors.size() != 2) return fail("the transfer came without its descriptors");
  Channel progress(std::move(descriptors[0]));
  const pid_t pid = fork();
  if (pid < 0) return fail_errno("cannot start the transfer");
  if (pid > 0) {
    commands_.emplace(pid, Followed{std::move(progress), ++started_});
    return {};
  }
  close_other_descriptors({progress.fd(), descriptors[1].get()});
  reset_signals();
  Status moved = limit_child();
  if (moved && !terms_.user.empty()) {
    if (const auto home = become_user(order.user.empty() ? terms_.user : order.user); !home)
      moved = Failure(home.error());
  }
  if (moved) moved = transfer_file(order, terms_.directory, Channel(std::move(descriptors[1])));
  if (!moved) (void)post(progress, protocol::Failed{moved.error().message, moved.error().code});
  _exit(moved ? 0 : 1);
}

Status Children::probe(const protocol::Probe& order, const Channel& supervisor) {
  const pid_t pid = fork();
  if (pid < 0) return fail_errno("cannot start a probe");
  if (pid == 0) {
    setsid();
    Status limited = limit_child();
    if (limited && order.as_root) limited = become_root();
    const Result<protocol::Observations> seen =
        limited ? Result<protocol::Observations>(observe(order, terms_)) : Failure(limited.error());
    _exit(answer(supervisor, seen) ? 0 : 1);
  }
  int status = 0;
  if (waitpid(pid, &status, 0) == pid && status == 0) return {};
  return fail("the probe {}", ExitStatus::from_wait(status).describe());
}

void Children::reap() {
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
    const auto command = commands_.find(pid);
    if (command == commands_.end()) continue;
    if (WIFSTOPPED(status)) {
      (void)post(command->second.channel, protocol::Stopped());
      continue;
    }
    command->second.terminal.finish();
    const ExitStatus end = ExitStatus::from_wait(status);
    (void)post(command->second.channel,
               protocol::Exited{static_cast<std::uint8_t>(end.code), static_cast<std::uint8_t>(end.signal)});
    commands_.erase(command);
  }
}

void Children::watch(std::vector<pollfd>& watched) const {
  for (const auto& [pid, command] : commands_) watched.push_back({command.channel.fd(), POLLIN, 0});
  for (const Fd& listener : rename_listeners_) watched.push_back({listener.get(), POLLIN, 0});
}

void Children::answer_call(int listener) {
  seccomp_notif call{};
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) return;
  if (!protocol::CommandLog::is_start(call)) return answer_rename(listener, call);
  log_.note(call);
  protocol::pass_call(listener, call.id);
}

void Children::serve(const pollfd& ready) {
  if (const auto listener = std::ranges::find(rename_listeners_, ready.fd, &Fd::get);
      listener != rename_listeners_.end()) {
    if ((ready.revents & POLLIN) != 0) return answer_call(ready.fd);
    rename_listeners_.erase(listener);
    return;
  }
  const auto command =
      std::ranges::find(commands_, ready.fd, [](const auto& entry) { return entry.second.channel.fd(); });
  if (command == commands_.end()) return;
  const auto signal = take<protocol::Signal>(command->second.channel);
  if (!signal) {
    commands_.erase(command);
    return;
  }
  const auto [number, reach, size] = signal->body;
  if (size) return command->second.terminal.resize(*size);
  const pid_t group = reach == protocol::Reach::process ? 0 : getpgid(command->first);
  kill(group > 1 ? -group : command->first, number);
  if (reach == protocol::Reach::descendants) signal_lineage(command->second.serial, number);
}

}  // namespace cofferdam::sandbox::guest
