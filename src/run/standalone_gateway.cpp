#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "authority/control.hpp"
#include "base/console.hpp"
#include "base/document.hpp"
#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "gateway/http_front.hpp"
#include "gateway/http_rules.hpp"
#include "gateway/stdio_front.hpp"
#include "run/control_server.hpp"
#include "run/ledger_journal.hpp"
#include "run/standalone.hpp"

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

gateway::Connector connector_for(const GatewayOptions& options, const Environment& host) {
  if (options.url.empty()) {
    return gateway::stdio_connector(
        gateway::host_server({.command = options.command, .variables = host.variables}));
  }
  HttpHeaders headers;
  if (!options.bearer_token.empty()) headers.set("Authorization", "Bearer " + options.bearer_token);
  return gateway::http_connector(options.url, headers, {.variables = host.variables});
}

// The rest of a command line or URL may hold a credential, so it is known only by its digest.
Result<gateway::ServerProfile> profile_for(const StandaloneOptions& options, const GatewayOptions& server) {
  const std::string label =
      server.url.empty() ? file_name(server.command.front()) : TRY(Url::parse(server.url)).authority();
  const std::string digest = sha256_hex(shell_quote(server.command) + server.url).substr(0, 16);
  const std::string name = printable(server.name.empty() ? label : server.name);
  return gateway::ServerProfile{.name = name,
                                .identity = server.name.empty() ? fmt::format("{} #{}", name, digest) : name,
                                .trusted = TRY(authority::ToolSet::of(options.tools.trusted))};
}

class StandaloneGateway {
 public:
  StandaloneGateway(gateway::Checkpoint& checkpoint, gateway::Connector connect, const Environment& host,
                    int stop)
      : checkpoint_(checkpoint), connect_(std::move(connect)), host_(host), stop_(stop) {}

  Status serve_stdio() {
    const auto front = TRY(gateway::StdioFront::open(checkpoint_, connect_, STDOUT_FILENO));
    return under_control([&] { front->announce_tools_changed(); },
                         [&] { return front->serve(STDIN_FILENO, stop_); });
  }

  Status serve_http(const HostPort& address, const std::string& token_file) {
    const std::string token = TRY(load_gateway_token(token_file));
    Fd listener = TRY(listen_on(address));
    const std::string url = fmt::format("http://{}/mcp", TRY(local_address(listener.get())).text());
    gateway::HttpFront front(checkpoint_, connect_);
    const auto handle = [&front](const HttpRequest& request, HttpResponder& responder) {
      if (request.path() == "/mcp") return front.handle(request, responder);
      (void)responder.send(gateway::rpc_refusal(404, "the server is at /mcp"));
    };
    const auto screen = [&token](const HttpRequest& request) {
      return gateway::screen_request(request, token);
    };
    const auto serve = [&]() -> Status {
      const HttpServer server = TRY(HttpServer::start(
          std::move(listener), handle, {.max_body = gateway::max_message_size, .screen = screen}));
      notice(fmt::format("clients must send the token in {} as `Authorization: Bearer TOKEN`", token_file));
      print_line(url);
      wait_readable(stop_, std::nullopt);
      checkpoint_.services().authority.close();
      return {};
    };
    return under_control([&front] { front.announce_tools_changed(); }, serve);
  }

 private:
  // Runs `serve` while `approve` and `policy update` can reach us.
  Status under_control(const std::function<void()>& announce, const std::function<Status()>& serve) {
    const gateway::Services& services = checkpoint_.services();
    services.authority.on_change(announce);
    const auto answer = [&](const Json& request) -> Result<Json> {
      if (auto answered = authority::answer_control(services.authority, request)) return *std::move(answered);
      const std::string& verb = request["verb"].text();
      if (verb == "tools.changed") announce();
      if (verb == "tools.changed" || verb == "status")
        return Json::object({{"run", services.run}, {"intent", "mcp"}});
      return bad_input("run {} is a gateway with no sandbox, and cannot take `{}`", services.run,
                       printable(verb, 64));
    };
    const auto control = TRY(ControlServer::open(host_, services.run, answer));
    Status served = serve();
    services.authority.close();
    return served;
  }

  gateway::Checkpoint& checkpoint_;
  const gateway::Connector connect_;
  const Environment& host_;
  const int stop_;
};

}  // namespace

Status serve_gateway(const StandaloneOptions& options, const GatewayOptions& gateway,
                     const Environment& host) {
  if (gateway.listen && !is_loopback_host(gateway.listen->host)) {
    return bad_input("the gateway listens on loopback only; try --listen 127.0.0.1:{}", gateway.listen->port);
  }
  const gateway::ServerProfile profile = TRY(profile_for(options, gateway));
  authority::Options wanted = TRY(config::authority_options(options.tools, options.task, host));
  wanted.tainted = !options.trusted_workspace;
  const Fd stop = TRY(catch_stop_signals());

  // With no record, no call may pass: the gateway stops, and closing the journal reports why.
  LedgerJournal journal(host, ledger::new_run_id(now()), [](const Error&) { kill(getpid(), SIGTERM); });
  TRY(journal.open());
  journal.record_start("mcp", profile.name, wanted.tainted);
  authority::Authority authority(std::move(wanted), journal);
  authority.begin();
  gateway::Checkpoint checkpoint({.authority = authority,
                                  .journal = journal,
                                  .run = journal.run(),
                                  .account = {host.state},
                                  .memory = options.memory},
                                 profile);

  StandaloneGateway served(checkpoint, connector_for(gateway, host), host, stop.get());
  const std::string token_file =
      gateway.token_file.empty() ? join_path(host.state, "mcp-token") : gateway.token_file;
  Status outcome = gateway.listen ? served.serve_http(*gateway.listen, token_file) : served.serve_stdio();
  journal.record_later("run.end",
                       Json::object({{"exit_code", outcome ? 0 : static_cast<int>(outcome.error().fault)}}));
  TRY(journal.close());
  return outcome;
}

}  // namespace cofferdam::run
