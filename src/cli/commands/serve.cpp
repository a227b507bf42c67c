// `cofferdam serve`.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "base/console/console.hpp"
#include "base/json/document.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "cli/shared/backend_option.hpp"
#include "cli/shared/numbers.hpp"
#include "service/service.hpp"

namespace cofferdam::cli {
namespace {

Result<service::Quotas> read_quotas(const Arguments& arguments) {
  constexpr unsigned most = 1'000'000;
  service::Quotas quotas;
  quotas.sandboxes = TRY(count_option(arguments, "--max-sandboxes", quotas.sandboxes, most));
  quotas.running = TRY(count_option(arguments, "--max-running", quotas.running, most));
  quotas.running_in_all = TRY(count_option(arguments, "--capacity", quotas.running_in_all, most));
  quotas.snapshots = TRY(count_option(arguments, "--max-snapshots", quotas.snapshots, most));
  quotas.requests_at_once = TRY(count_option(arguments, "--max-requests", quotas.requests_at_once, most));
  quotas.requests_each_second = TRY(count_option(arguments, "--rate", quotas.requests_each_second, most));
  quotas.idle = TRY(duration_option(arguments, "--idle", quotas.idle));
  return quotas;
}

Result<service::ServiceOptions> read_service_options(const Arguments& arguments, const Environment& host) {
  service::ServiceOptions options{.certificate = arguments.get("--tls-cert").value_or(""),
                                  .key = arguments.get("--tls-key").value_or("")};
  // A config that merely lies in the working directory is one person's, and must not become everybody's.
  const auto path = arguments.get("--config");
  options.ceiling =
      TRY(with_backend(arguments, path ? config::load_config(*path, host)
                                       : config::read_config(Json::object(), host.directory, host)));
  options.quotas = TRY(read_quotas(arguments));
  if (const auto address = arguments.get("--listen")) options.listen = TRY(net::HostPort::parse(*address));
  for (const std::string& folder : arguments.all("--shared")) {
    options.shared.push_back(host.resolve(folder, host.directory));
  }
  if (const auto issuer = arguments.get("--oidc-issuer")) {
    options.oidc = {.issuer = *issuer,
                    .audience = arguments.get("--oidc-audience").value_or(""),
                    .ca_files = arguments.all("--oidc-ca")};
    if (const auto claim = arguments.get("--oidc-roles")) options.oidc->roles_claim = *claim;
    options.oidc->client = arguments.get("--oidc-client").value_or("");
    if (const auto file = arguments.get("--oidc-secret")) {
      if (options.oidc->client.empty()) return bad_input("--oidc-secret needs --oidc-client");
      options.oidc->client_secret = trim(TRY(read_text(host.resolve(*file, host.directory), 65536)));
      if (options.oidc->client_secret.empty())
        return bad_input("--oidc-secret: {} is empty", printable(*file));
    }
  } else if (arguments.has("--oidc-audience") || arguments.has("--oidc-roles") ||
             arguments.has("--oidc-ca") || arguments.has("--oidc-client") || arguments.has("--oidc-secret")) {
    return bad_input("the other --oidc options need --oidc-issuer");
  }
  return options;
}

Result<int> serve_until_signalled(const Arguments& arguments, const Environment& host) {
  service::ServiceOptions options = TRY(read_service_options(arguments, host));
  // Each connection and each sandbox takes descriptors.
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  // Before any thread starts, so that only `sigwait` gets these.
  sigset_t stops;
  sigemptyset(&stops);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stops, number);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);

  service::Service service = TRY(service::Service::start(std::move(options), host));
  notice("listening on " + service.url());
  if (arguments.has("--login-link") || isatty(STDERR_FILENO) == 1) {
    notice("this link opens the console, once: " + service.login_link());
  }
  int received = 0;
  sigwait(&stops, &received);
  notice("stopping every sandbox");
  return exit_yes;
}

}  // namespace

Command serve_command() {
  return {
      .name = "serve",
      .summary = "Offer sandboxes to many users over an HTTP API, with a console",
      .example = "cofferdam serve --listen 127.0.0.1:7310 --config ceiling.toml",
      .parameters = {{"--listen", "Where to listen; by default 127.0.0.1:7310", "ADDR"},
                     {"--config", "The most that any sandbox may have; by default no route, secret or tool",
                      "FILE"},
                     backend_parameter(),
                     {"--shared", "Let sandboxes share this writable folder", "FOLDER", Arity::any},
                     {"--login-link", "Print a link into the console even away from a terminal"},
                     {"--tls-cert", "The certificate chain, in PEM; needed for any address but loopback",
                      "FILE"},
                     {"--tls-key", "Its private key, in PEM", "FILE"},
                     {"--oidc-issuer", "Also accept the JWTs of this OpenID Connect issuer", "URL"},
                     {"--oidc-audience", "The audience that those must name", "NAME"},
                     {"--oidc-roles", "The claim that lists roles; by default cofferdam_roles", "CLAIM"},
                     {"--oidc-client", "Offer the issuer's login in the console, as this client", "ID"},
                     {"--oidc-secret", "The file that holds that client's secret, if it has one", "FILE"},
                     {"--oidc-ca", "Trust this CA for the issuer, beside the system's", "FILE", Arity::any},
                     {"--idle", "Stop a sandbox after this long with no request; by default 15m", "TIME"},
                     {"--max-sandboxes", "Sandboxes that each user may have; by default 50", "N"},
                     {"--max-running", "How many of them may run at once; by default 10", "N"},
                     {"--max-snapshots", "Snapshots that each user may have; by default 50", "N"},
                     {"--max-requests", "Requests that each user may have under way; by default 32", "N"},
                     {"--rate", "Requests that each user may make in a second; by default 100", "N"},
                     {"--capacity", "Sandboxes that may run at once in all; by default 250", "N"}},
      .action = serve_until_signalled};
}

}  // namespace cofferdam::cli
