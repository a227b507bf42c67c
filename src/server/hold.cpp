#include "server/hold.hpp"

#include <poll.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <list>

#include "base/text.hpp"
#include "config/sandbox_section.hpp"
#include "run/authority_part.hpp"
#include "run/session.hpp"
#include "server/continuity.hpp"
#include "server/launch.hpp"
#include "server/relay.hpp"

namespace cofferdam::server {
namespace {

constexpr std::size_t max_commands_in_sandbox = 64;

Result<run::Session> open_session(const Launch& launch, const Environment& host) {
  run::Request request{.config = TRY(config::read_config(launch.document, launch.folder, host)),
                       .command = launch.command,
                       .directory = launch.directory,
                       .name = launch.name,
                       .snapshot = launch.snapshot,
                       .task = launch.task,
                       .owner = launch.owner,
                       .review = launch.review};
  request.config.path = launch.config_path;
  request.config.referenced = launch.referenced;
  request.live = request.config.sandbox->live && !launch.directory.empty();
  return run::Session::open(std::move(request), host);
}

/// Starts commands until the parent says or does otherwise, or the run is stopped. Returns its exit code.
int serve_parent(const Channel& parent, run::Session& session, std::list<Relay>& relays,
                 std::atomic<bool>& out_of_time) {
  run::Context& context = session.context();
  const std::optional<Millis> limit = context.config().sandbox->limits.time;
  const Deadline deadline(limit.value_or(Millis(0)));
  std::array<pollfd, 2> waiting{{{parent.fd(), POLLIN, 0}, {context.sandbox().pidfd(), POLLIN, 0}}};
  for (;;) {
    if (limit && deadline.passed()) {
      out_of_time = true;
      context.stop(Error{fmt::format("the time limit of {} was reached", format_duration(*limit))});
      return run::exit_time_limit;
    }
    if (poll(waiting.data(), waiting.size(), limit ? poll_timeout(deadline) : -1) <= 0) continue;
    if (waiting[1].revents != 0) return 128 + SIGKILL;
    auto message = parent.receive();
    if (!message) {
      context.stop(Error{"the process that started this run has ended"});
      return 128 + SIGKILL;
    }
    if (message->descriptors.size() != 2)
      return static_cast<int>(message->body["exit_code"].to_int().value_or(0));

    Channel caller(std::move(message->descriptors[0]));
    relays.remove_if([](const Relay& relay) { return relay.finished(); });
    if (relays.size() >= max_commands_in_sandbox) {
      (void)caller.send(Json::object(
          {{"error", fmt::format("{} commands still run in this sandbox; end some", relays.size())}}));
      continue;
    }
    relays.emplace_back(session, Execution::from_json(message->body["start"]),
                        std::move(message->descriptors[1]), std::move(caller), out_of_time);
  }
}

}  // namespace

Status hold_run(const Channel& parent, const Environment& host) {
  const Launch launch = Launch::from_json(TRY(parent.receive()).body);
  auto session = open_session(launch, host);
  if (!session) return parent.reply(Failure(session.error()));

  const gate::Report& report = session->report();
  authority::Authority& authority = session->authority().authority();
  if (const Status resumed = report.ok() ? resume_authority(authority, launch) : Status(); !resumed) {
    session->context().stop(resumed.error());
    return parent.reply(Failure(resumed.error()));
  }
  const Status told = parent.reply(Json::object({{"run", session->context().id()},
                                                 {"gate", report.to_json()},
                                                 {"refusal", report.ok() ? "" : report.summary()}}));
  int exit_code = run::exit_not_started;
  if (told && report.ok()) {
    std::atomic<bool> out_of_time = false;
    std::list<Relay> relays;
    exit_code = serve_parent(parent, *session, relays, out_of_time);
    // The relays must have passed on all output before the parts finish, and they end with the sandbox.
    session->context().sandbox().end();
  }

  Status closed = report.ok() ? suspend_authority(authority, launch) : Status();
  run::Ending ending;
  if (const Status finished = session->close(exit_code, ending); !finished) closed = finished;
  (void)parent.send(
      Json::object({{"summary", ending.summary}, {"error", closed ? "" : closed.error().message}}));
  return {};
}

}  // namespace cofferdam::server
