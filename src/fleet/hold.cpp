#include "fleet/hold.hpp"

#include <poll.h>

#include <array>
#include <csignal>
#include <list>
#include <set>

#include "base/ipc/messages.hpp"
#include "base/text/encoding.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/trust/trust.hpp"
#include "fleet/continuity.hpp"
#include "fleet/launch.hpp"
#include "fleet/relay.hpp"
#include "ledger/events/run.hpp"
#include "ledger/runs/account.hpp"
#include "run/parts/authority_part.hpp"
#include "run/session.hpp"

namespace cofferdam::fleet {
namespace {

constexpr std::size_t max_commands_in_sandbox = 64;

/// A server that listens on "localhost" may have taken either address. The first use of a port is recorded.
Result<Fd> connect_to_port(run::Context& context, std::uint16_t port, std::set<std::uint16_t>& recorded) {
  constexpr Millis patience(2000);
  if (!recorded.contains(port)) {
    const std::string id = random_hex(8);
    TRY(context.record(events::CommandStart{id, {"connect-port", std::to_string(port)}}));
    TRY(context.record(events::CommandEnd{id, 0}));
    recorded.insert(port);
  }
  sandbox::Sandbox& sandbox = context.sandbox();
  auto socket = sandbox.connect({"127.0.0.1", port, patience});
  if (socket || socket.error().code != ECONNREFUSED) return socket;
  auto second = sandbox.connect({"::1", port, patience});
  return second ? std::move(second) : std::move(socket);
}

/// Starts commands until the parent says or does otherwise, or the run is stopped. Returns its exit code.
int serve_parent(const Channel& parent, run::Session& session, std::list<Relay>& relays) {
  run::Context& context = session.context();
  const auto stop = [&](Error reason) {
    context.stop(std::move(reason));
    return 128 + SIGKILL;
  };
  std::set<std::uint16_t> dialled;
  std::array<pollfd, 2> waiting{{{parent.fd(), POLLIN, 0}, {context.sandbox().pidfd(), POLLIN, 0}}};
  for (;;) {
    if (poll(waiting.data(), waiting.size(), -1) <= 0) continue;
    if (waiting[1].revents != 0) return session.out_of_time() ? run::exit_time_limit : 128 + SIGKILL;
    auto order = take<std::variant<Execution, Dial, Close>>(parent);
    if (!order) {
      return stop(order.error().code == EPIPE ? Error{"the process that started this run has ended"}
                                              : order.error());
    }
    if (const auto* close = std::get_if<Close>(&order->body)) return close->exit_code;
    const auto* dial = std::get_if<Dial>(&order->body);
    if (order->descriptors.size() != (dial != nullptr ? 1U : 2U))
      return stop(Error{"an order came without its descriptors"});

    Channel caller(std::move(order->descriptors[0]));
    if (dial != nullptr) {
      const Result<Fd> socket = connect_to_port(context, dial->port, dialled);
      (void)(socket ? answer(caller, Result<Done>(), {socket->get()})
                    : caller.reply(Failure(socket.error())));
      continue;
    }
    relays.remove_if([](const Relay& relay) { return relay.finished(); });
    if (relays.size() >= max_commands_in_sandbox) {
      (void)post(caller,
                 Declined{fmt::format("{} commands still run in this sandbox; end some", relays.size())});
      continue;
    }
    relays.emplace_back(session, std::get<Execution>(std::move(order->body)),
                        std::move(order->descriptors[1]), std::move(caller));
  }
}

}  // namespace

Result<run::Request> request_of(const Launch& launch, const Environment& host) {
  run::Request request{.config = TRY(config::read_config(launch.document, launch.folder, host)),
                       .command = launch.command,
                       .directory = launch.directory,
                       .name = launch.name,
                       .snapshot = launch.snapshot,
                       .task = launch.task,
                       .owner = launch.owner,
                       .review = launch.review,
                       .tags = launch.tags,
                       .briefing = launch.briefing};
  if (launch.container) {
    request.container = std::make_shared<const run::Container>(*launch.container);
    request.parent = launch.container->parent;
    request.writable_by_parent = launch.container->writable_by_others;
  }
  request.config.path = launch.config_path;
  request.config.referenced = launch.referenced;
  TRY(config::hold_to_approved(request.config, launch.approved));
  request.live = request.config.sandbox->live && !launch.directory.empty();
  return request;
}

Status hold_run(const Channel& parent, const Environment& host) {
  const Launch launch = TRY(take<Launch>(parent)).body;
  Result<run::Request> request = request_of(launch, host);
  auto session = request ? run::Session::open(*std::move(request), host) : Failure(request.error());
  if (!session) return parent.reply(Failure(session.error()));

  const gate::Report& report = session->report();
  authority::Authority& authority = session->authority().authority();
  if (const Status resumed = report.ok() ? resume_authority(authority, launch) : Status(); !resumed) {
    session->context().stop(resumed.error());
    return parent.reply(Failure(resumed.error()));
  }
  const Status told = answer(parent, Result<Opened>(Opened{session->context().id(), report.to_json(),
                                                           report.ok() ? "" : report.summary()}));
  int exit_code = run::exit_not_started;
  if (told && report.ok()) {
    std::list<Relay> relays;
    exit_code = serve_parent(parent, *session, relays);
    // The relays must have passed on all output before the parts finish, and they end with the sandbox.
    session->context().sandbox().end();
  }

  Status closed = report.ok() ? suspend_authority(authority, launch) : Status();
  run::Ending ending;
  if (const Status finished = session->close(exit_code, ending); !finished) closed = finished;
  const ledger::RunAccount account = session->account();
  (void)post(parent, Closing{ending.summary, closed ? "" : closed.error().message, account.verdict(),
                             account.reason(), account.held});
  return {};
}

}  // namespace cofferdam::fleet
