#include "sandbox/children.hpp"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/console.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "sandbox/privileges.hpp"
#include "sandbox/renames.hpp"

namespace cofferdam::sandbox {
namespace {

constexpr std::size_t terminal_slot = 4;

Json encode_words(const std::vector<std::string>& words) {
  Json list = Json::array();
  for (const std::string& word : words) list.push(to_hex(word));
  return list;
}

std::vector<std::string> decode_words(const Json& list) {
  std::vector<std::string> words;
  for (const Json& word : list.items()) words.push_back(from_hex(word.text()).value_or(""));
  return words;
}

Status lower_rlimit(decltype(RLIMIT_DATA) resource, std::uint64_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(limit.rlim_max, value);
  if (setrlimit(resource, &limit) != 0) return fail_errno("cannot set a limit");
  return {};
}

/// A group whose parent is in another session cannot be stopped by Ctrl-Z, so the command stays in init's
/// session if init could take the terminal.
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

[[noreturn]] void give_up(int status, std::string_view why) {
  notice(why);
  _exit(status);
}

}  // namespace

Json encode_command(const Command& command) {
  return Json::object({{"words", encode_words(command.words)},
                       {"variables", encode_words(assignments(command.variables))},
                       {"directory", to_hex(command.directory)}});
}

Status Children::confine_child(const std::vector<int>& keep) const {
  if (spec_.layers.close_descriptors) close_other_descriptors(keep);
  // RLIMIT_AS would break runtimes that reserve address space, such as Node.
  if (rlimits_.memory) TRY(lower_rlimit(RLIMIT_DATA, *rlimits_.memory));
  if (rlimits_.processes) TRY(lower_rlimit(RLIMIT_NPROC, *rlimits_.processes + 1));  // Init is one.
  // A core dump can be piped to a program on the host. The kernel does not do that when the limit is 1.
  return lower_rlimit(RLIMIT_CORE, 1);
}

void Children::become_command(const Json& command, const std::vector<Fd>& descriptors,
                              const Channel& init) const {
  take_terminal(descriptors.size() > terminal_slot ? descriptors[terminal_slot].get() : -1);
  for (int stream = 0; stream < 3; ++stream) dup2(descriptors[stream + 1].get(), stream);
  if (std::ranges::count(spec_.mounts, MountKind::staged, &Mount::kind) > 0) {
    if (const auto listener = report_renames()) (void)init.send(Json(), {listener->get()});
  }
  if (const Status confined = confine_child({}); !confined) give_up(125, confined.error().message);
  reset_signals();

  std::string directory = from_hex(command["directory"].text()).value_or("");
  if (directory.empty()) directory = spec_.directory;
  if (chdir(spec_.directory.c_str()) != 0 || chdir(directory.c_str()) != 0) {
    give_up(125, fail_errno("cannot enter {}", printable(directory)).error().message);
  }
  const std::vector<std::string> own = assignments(spec_.variables);
  const std::vector<std::string> added = decode_words(command["variables"]);
  for (const auto* list : {&own, &added}) {
    for (const std::string& assignment : *list) putenv(const_cast<char*>(assignment.c_str()));
  }
  const std::vector<std::string> words = decode_words(command["words"]);
  execvp(words[0].c_str(), c_strings(words).data());
  if (errno != ENOENT) give_up(126, fail_errno("cannot run {}", printable(words[0])).error().message);
  give_up(
      127,
      fmt::format("{}: not found in the sandbox. If it or its interpreter lies outside the system's folders, "
                  "add that folder to `read` under [files]",
                  printable(words[0])));
}

Status Children::start(const Json& command, std::vector<Fd> descriptors) {
  if (descriptors.size() < terminal_slot || command["words"].items().empty())
    return bad_input("the command is empty");
  if (descriptors.size() > terminal_slot) ioctl(descriptors[terminal_slot].get(), TIOCSCTTY, 0);
  auto [ours, theirs] = TRY(Channel::make_pair());
  const pid_t pid = fork();
  if (pid < 0) return fail_errno("cannot start the command");
  if (pid == 0) become_command(command, descriptors, theirs);
  theirs = Channel();
  // Either the listener arrives or the channel closes; by then the child has its own process group.
  if (auto sent = ours.receive(Millis(10'000)))
    std::ranges::move(sent->descriptors, std::back_inserter(rename_listeners_));
  commands_.emplace(pid, Channel(std::move(descriptors[0])));
  return {};
}

Status Children::inspect(const Inspector& inspector, const Json& request, Fd answer_to) {
  const pid_t pid = fork();
  if (pid < 0) return fail_errno("cannot start a probe");
  if (pid > 0) return {};
  setsid();
  const Channel supervisor(std::move(answer_to));
  const Status confined = confine_child({supervisor.fd()});
  for (const auto& [name, value] : spec_.variables) setenv(name.c_str(), value.c_str(), 1);
  (void)supervisor.reply(confined ? Result<Json>(inspector(request)) : Failure(confined.error()));
  _exit(0);
}

void Children::reap() {
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
    const auto command = commands_.find(pid);
    if (command == commands_.end()) continue;
    (void)command->second.send(status);
    if (!WIFSTOPPED(status)) commands_.erase(command);
  }
}

void Children::watch(std::vector<pollfd>& watched) const {
  for (const auto& [pid, channel] : commands_) watched.push_back({channel.fd(), POLLIN, 0});
  for (const Fd& listener : rename_listeners_) watched.push_back({listener.get(), POLLIN, 0});
}

void Children::serve(const pollfd& ready) {
  if (const auto listener = std::ranges::find(rename_listeners_, ready.fd, &Fd::get);
      listener != rename_listeners_.end()) {
    if ((ready.revents & POLLIN) != 0) return answer_rename(ready.fd);
    rename_listeners_.erase(listener);
    return;
  }
  const auto command =
      std::ranges::find(commands_, ready.fd, [](const auto& entry) { return entry.second.fd(); });
  if (command == commands_.end()) return;
  const auto message = command->second.receive();
  if (!message) {
    commands_.erase(command);
    return;
  }
  const auto number = static_cast<int>(message->body.to_int().value_or(0));
  const pid_t group = getpgid(command->first);
  kill(group > 1 ? -group : command->first, number);
}

}  // namespace cofferdam::sandbox
