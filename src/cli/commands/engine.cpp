// `cofferdam engine`.
#include "engine/engine.hpp"
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include <csignal>
#include "base/console/console.hpp"
#include "base/os/process.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "cli/shared/backend_option.hpp"

namespace cofferdam::cli {
namespace {

/// Before any thread starts, so that they come only through the descriptor.
Result<Fd> catch_stop_signals() {
  sigset_t stops;
  sigemptyset(&stops);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stops, number);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  Fd signals(signalfd(-1, &stops, SFD_CLOEXEC));
  if (!signals) return fail_errno("cannot catch signals");
  return signals;
}

Result<int> run_engines_client(const std::vector<std::string>& command, const std::string& socket,
                               int signals, const Environment& host) {
  Variables variables = host.variables;
  for (const char* name : {"DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_TLS", "DOCKER_CERT_PATH"})
    variables.erase(name);
  variables["DOCKER_HOST"] = "unix://" + socket;
  variables["DOCKER_BUILDKIT"] = "0";
  Child child = TRY(Child::start(
      {.command = command, .variables = variables, .descriptors = {0, 1, 2}, .own_group = false}));
  std::array<pollfd, 2> waiting{{{child.pidfd(), POLLIN, 0}, {signals, POLLIN, 0}}};
  while (waiting[0].revents == 0) {
    signalfd_siginfo caught{};
    if (poll(waiting.data(), waiting.size(), -1) < 0 || waiting[1].revents == 0 ||
        read(signals, &caught, sizeof caught) < 0)
      continue;
    // What the terminal sends reaches the command by itself.
    if (caught.ssi_code != SI_KERNEL) child.signal(static_cast<int>(caught.ssi_signo));
  }
  return child.wait().shell_code();
}

Result<int> serve_engine(const Arguments& arguments, const Environment& host) {
  if (!arguments.has("--socket") && arguments.command.empty())
    return bad_input("give --socket PATH, or a command after --");
  // A config that lies in the working directory may be a task's, and must not set its own ceiling.
  const auto path = arguments.get("--config");
  engine::EngineOptions options{
      TRY(with_backend(arguments, path ? config::load_config(*path, host)
                                       : config::read_config(Json::object(), host.directory, host)))};
  if (const auto campaign = arguments.get("--campaign")) {
    TRY(events::check_campaign_name(*campaign));
    options.tags.campaign = *campaign;
  }
  if (const auto socket = arguments.get("--socket")) options.socket = host.resolve(*socket, host.directory);
  const Fd signals = TRY(catch_stop_signals());
  const engine::Engine engine = TRY(engine::Engine::start(std::move(options), host));
  if (!arguments.command.empty())
    return run_engines_client(arguments.command, engine.socket(), signals.get(), host);
  notice("listening; DOCKER_HOST=" + printable(shell_quote({"unix://" + engine.socket()})));
  wait_readable(signals.get(), std::nullopt);
  notice("stopping every container");
  return exit_yes;
}

}  // namespace

Command engine_command() {
  return {
      .name = "engine",
      .summary = "Answer Docker's API, with a gated run for each container",
      .example = "cofferdam engine --config eval.toml -- docker compose up",
      .parameters = {{"--config",
                      "The most that any container may have; by default no route, secret or folder", "FILE"},
                     backend_parameter(),
                     {"--campaign", "Tag every run with this campaign, for `audit`", "NAME"},
                     {"--socket",
                      "Listen here, and keep containers and volumes for the next engine on this path",
                      "PATH"}},
      .trailing = Trailing::optional,
      .action = serve_engine};
}

}  // namespace cofferdam::cli
