#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "base/console/console.hpp"
#include "base/json/document.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "broker/io/tls.hpp"
#include "gateway/gateway.hpp"
#include "ledger/events/run.hpp"
#include "run/control/authority_control.hpp"
#include "run/control/server.hpp"
#include "run/standalone/ledger_journal.hpp"
#include "run/standalone/standalone.hpp"

namespace cofferdam::run {
namespace {

constexpr std::size_t min_gateway_token_size = 16;

// Before any thread starts, so that all of them leave these signals to the descriptor.
Result<Fd> catch_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  Fd stop(signalfd(-1, &signals, SFD_CLOEXEC));
  if (!stop) return fail_errno("cannot watch for signals");
  return stop;
}

Result<std::string> load_gateway_token(const std::string& path) {
  if (!exists(path)) TRY(write_file(path, random_hex(48) + "\n"));
  std::string token(trim(TRY(read_text(path, 4096))));
  if (token.size() < min_gateway_token_size) {
    return bad_input("the token in {} is shorter than {} characters; remove the file to get a new one", path,
                     min_gateway_token_size);
  }
  return token;
}

/// The worker gets the variables that say how to reach the server, and no others.
void add_remote_server(gateway::Setup& setup, const GatewayOptions& options, const Environment& host) {
  Variables variables;
  for (const auto& [name, value] : host.variables) {
    const std::string folded = lower(name);
    const bool names_certificates = name == "SSL_CERT_FILE" || name == "SSL_CERT_DIR";
    if (names_certificates || folded == "https_proxy" || folded == "http_proxy" || folded == "no_proxy")
      variables[name] = value;
    if (!names_certificates || value.empty()) continue;
    // It has another working folder.
    std::vector<std::string> paths;
    for (const std::string_view path :
         name == "SSL_CERT_DIR" ? split(value, ':') : std::vector{std::string_view(value)})
      setup.certificates.push_back({paths.emplace_back(host.resolve(path, host.directory)), Access::read});
    variables[name] = join(paths, ":");
  }
  for (std::string& path : broker::system_trust_paths())
    setup.certificates.push_back({std::move(path), Access::read});
  setup.serve.remote = {options.url, options.bearer_token, std::move(variables)};
}

// The rest of a command line or URL may hold a credential, so it is known only by its digest.
Result<gateway::ServerProfile> profile_for(const StandaloneOptions& options, const GatewayOptions& server) {
  TRY(authority::ToolSet::of(options.tools.trusted));
  const std::string label =
      server.url.empty() ? file_name(server.command.front()) : TRY(net::Url::parse(server.url)).authority();
  const std::string digest = sha256_hex(shell_quote(server.command) + server.url).substr(0, 16);
  const std::string name = printable(server.name.empty() ? label : server.name);
  return gateway::ServerProfile{.name = name,
                                .identity = server.name.empty() ? fmt::format("{} #{}", name, digest) : name,
                                .trusted = options.tools.trusted};
}

/// Serves until the client or a signal ends it, while `approve` and `policy update` can reach us.
Status serve_under_control(const gateway::Services& services, gateway::Setup setup, const Environment& host,
                           int stop, const std::function<void()>& when_ready) {
  // A client may call, and so change the policy, before `start` has returned.
  const auto open = std::make_shared<std::atomic<gateway::Gateway*>>();
  const auto announce = [open] {
    if (gateway::Gateway* gateway = *open) gateway->announce_tools_changed();
  };
  services.authority.on_change(announce);
  const auto answer = [&](ControlRequest& request) {
    control_authority(services.authority, request);
    const auto status = [&] {
      return verbs::RunStatus{.run = services.run, .others = Json::object({{"intent", "mcp"}})};
    };
    request.on<verbs::GetStatus>([&](const auto&) { return status(); });
    request.on<verbs::ToolsChanged>([&](const auto&) {
      announce();
      return encode(status());
    });
  };
  // The control socket is there before the first call, and its handlers end before the gateway does.
  std::unique_ptr<gateway::Gateway> gateway;
  const auto control = TRY(ControlServer::open(host, services.run, answer));
  gateway = TRY(gateway::Gateway::start(services, std::move(setup)));
  *open = gateway.get();
  when_ready();
  std::array<pollfd, 2> ready = {{{stop, POLLIN, 0}, {gateway->ended_fd(), POLLIN, 0}}};
  while (poll(ready.data(), ready.size(), -1) < 0 && errno == EINTR) {
  }
  return gateway->close();
}

Status serve_clients(const gateway::Services& services, const gateway::ServerProfile& profile,
                     const GatewayOptions& options, const Environment& host, int stop) {
  gateway::Setup setup{.serve = {.servers = {profile}}, .ends = {STDIN_FILENO, STDOUT_FILENO}};
  if (options.url.empty()) {
    setup.starters = {gateway::host_server({.command = options.command, .variables = host.variables})};
  } else {
    add_remote_server(setup, options, host);
  }
  if (!options.listen) return serve_under_control(services, std::move(setup), host, stop, [] {});

  const std::string token_file =
      options.token_file.empty() ? join_path(host.state, "mcp-token") : options.token_file;
  setup.serve.front = gateway::protocol::Front::http;
  setup.serve.token = TRY(load_gateway_token(token_file));
  Fd listener = TRY(net::listen_on(*options.listen));
  setup.ends = {listener.get()};
  const std::string url = fmt::format("http://{}/mcp", TRY(net::local_address(listener.get())).text());
  return serve_under_control(services, std::move(setup), host, stop, [&] {
    listener.reset();
    notice(fmt::format("clients must send the token in {} as `Authorization: Bearer TOKEN`", token_file));
    print_line(url);
  });
}

}  // namespace

Status serve_gateway(const StandaloneOptions& options, const GatewayOptions& gateway,
                     const Environment& host) {
  if (gateway.listen && !net::is_loopback_host(gateway.listen->host)) {
    return bad_input("the gateway listens on loopback only; try --listen 127.0.0.1:{}", gateway.listen->port);
  }
  if (options.wants_gvisor && gateway.url.empty()) {
    return bad_input(
        "the config asks for gVisor, but `cofferdam mcp` starts its server on the host; name the server "
        "under [mcp] for `cofferdam run`, or give only the rules, with --policy");
  }
  const gateway::ServerProfile profile = TRY(profile_for(options, gateway));
  authority::Options wanted = TRY(config::authority_options(options.tools, options.task, host));
  wanted.tainted = !options.trusted_workspace;
  const Fd stop = TRY(catch_stop_signals());

  // With no record, no call may pass: the gateway stops, and closing the journal reports why.
  LedgerJournal journal(host, ledger::new_run_id(now()), [](const Error&) { kill(getpid(), SIGTERM); });
  TRY(journal.open());
  journal.record_start(events::Intent::mcp, profile.name, wanted.tainted);
  authority::Authority authority(std::move(wanted), journal);
  authority.begin();
  const gateway::Services services{.authority = authority,
                                   .journal = journal,
                                   .run = journal.run(),
                                   .account = {host.state},
                                   .memory = options.memory};
  Status outcome = serve_clients(services, profile, gateway, host, stop.get());
  journal.record_later(events::RunEnd{outcome ? 0 : static_cast<int>(outcome.error().fault)});
  TRY(journal.close());
  return outcome;
}

}  // namespace cofferdam::run
