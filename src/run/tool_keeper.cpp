#include "run/tool_keeper.hpp"

#include <poll.h>

#include <array>
#include <csignal>

#include "base/ipc/messages.hpp"
#include "base/text/text.hpp"
#include "config/trust/trust.hpp"
#include "gateway/upstream/workers.hpp"
#include "run/session.hpp"
#include "run/tools/tool_messages.hpp"

namespace cofferdam::run {
namespace {

constexpr int keeper_channel_fd = 3;
constexpr std::size_t kept_error_output = 1000;

// Its standard error would garble the agent's terminal, so only the end of it is kept, to explain an exit.
Result<std::string> watch_tool_server(Session& session, const std::vector<std::string>& words, Fd input,
                                      Fd output, const Channel& gateway) {
  Pipe errors = TRY(make_pipe());
  sandbox::Process process =
      TRY(session.start({.words = words, .stdio = {input.get(), output.get(), errors.write.get()}}));
  input.reset();
  output.reset();
  errors.write.reset();

  std::string last_words;
  for (;;) {
    std::array<pollfd, 3> ready = {
        {{gateway.fd(), POLLIN, 0}, {errors.read.get(), POLLIN, 0}, {process.fd(), POLLIN, 0}}};
    poll(ready.data(), ready.size(), -1);
    if (ready[0].revents != 0) {
      process.signal(SIGKILL);
      return process.wait().describe();
    }
    if (ready[1].revents != 0) {
      const std::string bytes = read_some(errors.read.get()).value_or("");
      if (bytes.empty()) errors.read.reset();
      session.observe_output("stderr", bytes);
      last_words += bytes;
      last_words.erase(0, last_words.size() - std::min(last_words.size(), kept_error_output));
    } else if (const std::optional<ExitStatus> status =
                   ready[2].revents != 0 ? process.next() : std::nullopt) {
      return status->describe() + (last_words.empty() ? "" : ": " + printable(trim(last_words)));
    }
  }
}

Result<Session> open_tool_session(const ToolOrder& order, const Environment& host) {
  Request request{.config = TRY(config::read_config(order.config, order.folder, host)),
                  .command = order.command,
                  .parent = order.parent,
                  .owner = order.owner,
                  .writable_by_parent = order.writable,
                  .tags = order.tags};
  TRY(config::hold_to_approved(request.config, order.approved));
  if (order.check) request.intent = Intent::check;
  return Session::open(std::move(request), host);
}

Result<ToolRun> verdict_of_tool_gate(Session& session) {
  if (session.report().ok()) return ToolRun{session.context().id()};
  return refuse("{}", session.report().summary());
}

// Returns the sandbox's exit status, once the supervisor has gone.
int serve_server_starts(Session& session, const Channel& supervisor, gateway::Workers& servers) {
  for (;;) {
    auto start = take<StartServer>(supervisor);
    if (!start && start.error().code == EPIPE) return session.out_of_time() ? exit_time_limit : 0;
    if (!start || start->descriptors.size() != 3) {
      session.context().stop(start ? Error{"a server's start came without its descriptors"} : start.error());
      return exit_not_started;
    }
    const auto ends = std::make_shared<std::vector<Fd>>(std::move(start->descriptors));
    (void)servers.start([&session, ends] {
      const Channel gateway(std::move((*ends)[2]));
      const Result<std::string> end =
          watch_tool_server(session, session.context().request().command, std::move((*ends)[0]),
                            std::move((*ends)[1]), gateway);
      (void)post(gateway, ServerEnd{end ? *end : "could not be started: " + end.error().message});
    });
  }
}

}  // namespace

Status keep_tool_sandbox(const Environment& host) {
  const Channel supervisor{Fd(keeper_channel_fd)};
  Result<Session> session = open_tool_session(TRY(take<ToolOrder>(supervisor)).body, host);
  if (!session) return supervisor.reply(Failure(session.error()));

  const Result<ToolRun> verdict = verdict_of_tool_gate(*session);
  int exit_code = exit_not_started;
  {
    gateway::Workers servers;
    if (answer(supervisor, verdict) && verdict)
      exit_code = serve_server_starts(*session, supervisor, servers);
    session->context().sandbox().end();
  }
  Ending ending;
  return session->close(exit_code, ending);
}

}  // namespace cofferdam::run
