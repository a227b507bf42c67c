#include <unistd.h>

#include <csignal>

#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "base/text/text.hpp"
#include "cli/shared/standalone_options.hpp"
#include "gateway/front/agent_settings.hpp"
#include "gateway/mcp/message.hpp"
#include "net/http/client.hpp"

namespace cofferdam::cli {
namespace {

// Claude Code blocks a call on this status alone. On any other, and on its own time-out, the call goes ahead.
constexpr int hook_blocks = 2;
constexpr std::chrono::seconds hook_deadline{25};
constexpr std::chrono::seconds harness_hook_timeout{60};
// A run's approver has a time-out of its own.
constexpr Millis run_hook_patience = std::chrono::hours(24 * 7);

void block_on_every_signal() {
  const auto block = [](int) {
    constexpr std::string_view text =
        "cofferdam: the hook was interrupted or ran out of time, so the call is blocked\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
    _exit(hook_blocks);
  };
  for (const int number : {SIGALRM, SIGTERM, SIGINT, SIGHUP, SIGABRT, SIGSEGV, SIGBUS})
    (void)std::signal(number, block);
  alarm(hook_deadline.count());
}

Result<Json> ask_run_about_hook(const std::string& url) {
  std::string input = TRY(read_all(STDIN_FILENO, gateway::max_message_size));
  alarm(0);
  net::HttpCall call{.method = "POST", .url = url, .body = std::move(input)};
  call.headers.set("Content-Type", "application/json");
  const net::HttpReply reply = TRY(net::HttpClient({.timeout = run_hook_patience}).send(call));
  if (reply.status != 200) return fail("the run answered {}: {}", reply.status, printable(reply.body, 500));
  return parse_json(reply.body);
}

Result<Json> answer_outside_runs(const Arguments& arguments, const Environment& host) {
  const gateway::HookEvent event = TRY(gateway::read_hook_event(STDIN_FILENO));
  return run::answer_hook_here(event, TRY(read_standalone_options(arguments, host)), host);
}

Result<int> answer_claude_code(const Arguments& arguments, const Environment& host) {
  block_on_every_signal();
  const std::optional<std::string> url = arguments.get("--gateway");
  const Json answer = TRY(url ? ask_run_about_hook(*url) : answer_outside_runs(arguments, host));
  // Not `print_json`: a refusal that cannot be printed must become an error.
  if (!answer.is_null()) TRY(write_all(STDOUT_FILENO, answer.dump() + "\n"));
  return exit_yes;
}

std::string hook_settings_path(const Arguments& arguments, const Environment& host) {
  const char* usual = arguments.has("--user") ? "~/.claude/settings.json" : ".claude/settings.local.json";
  return host.resolve(arguments.get("--settings").value_or(usual), host.directory);
}

Result<int> install_claude_hook(const Arguments& arguments, const Environment& host) {
  // A hook with a faulty policy would block every call, so that is found now.
  TRY(read_standalone_options(arguments, host));
  std::vector<std::string> command = {TRY(real_path(own_program)), "hook", "claude-code"};
  for (const std::string& word : standalone_words(arguments, host)) command.push_back(word);
  const std::string path = hook_settings_path(arguments, host);
  const bool changed = TRY(gateway::install_hook(path, command, harness_hook_timeout));
  print_line(fmt::format("the hook is {} in {}", changed ? "now" : "already", printable(path)));
  return exit_yes;
}

Result<int> uninstall_claude_hook(const Arguments& arguments, const Environment& host) {
  const std::string path = hook_settings_path(arguments, host);
  const bool changed = TRY(gateway::install_hook(path, {}, harness_hook_timeout));
  print_line(fmt::format("the hook is {} in {}", changed ? "no longer" : "not", printable(path)));
  return exit_yes;
}

}  // namespace

Command hook_command() {
  const std::vector<Parameter> where = {
      {"--user", "Use ~/.claude/settings.json, not this project's local settings"},
      {"--settings", "Use this settings file", "FILE"}};
  return {
      .name = "hook",
      .summary = "Put an agent's built-in tools under a policy",
      .example = "cofferdam hook install --policy policy.json",
      .error_status = hook_blocks,
      .subcommands = {
          {.name = "claude-code",
           .summary = "Answer one hook event from standard input; any error blocks the call",
           .example = "cofferdam hook claude-code --policy policy.json < event.json",
           .parameters = standalone_parameters({{"--gateway", "Inside a run: let the run decide", "URL"}}),
           .action = answer_claude_code,
           .error_status = hook_blocks},
          {.name = "install",
           .summary = "Add the hook to Claude Code's settings",
           .example = "cofferdam hook install --policy policy.json",
           .parameters = standalone_parameters(where),
           .action = install_claude_hook},
          {.name = "uninstall",
           .summary = "Take the hook out of Claude Code's settings",
           .example = "cofferdam hook uninstall",
           .parameters = where,
           .action = uninstall_claude_hook}}};
}

}  // namespace cofferdam::cli
