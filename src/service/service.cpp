#include "service/service.hpp"

#include "base/console/console.hpp"
#include "base/json/document.hpp"
#include "config/sections/network_section.hpp"
#include "fleet/sharing.hpp"
#include "service/api/router.hpp"

namespace cofferdam::service {
namespace {

constexpr std::size_t max_service_connections = 1024;

Status check_service_options(const ServiceOptions& options, const Environment& host) {
  if (options.certificate.empty() != options.key.empty())
    return bad_input("--tls-cert and --tls-key go together");
  if (options.certificate.empty() && !net::is_loopback_host(options.listen.host)) {
    return bad_input("{} is not loopback, so tokens would cross a network; add --tls-cert and --tls-key",
                     options.listen.text());
  }
  if (!options.ceiling.network->publish.empty()) {
    return bad_input(
        "`publish` would offer a user's port to everybody on this machine; remove it from [network]");
  }
  if (options.oidc) TRY(OidcIssuer::check(*options.oidc));
  return fleet::refuse_shared_folders(options.ceiling, options.shared, "", host);
}

Result<std::optional<net::TlsContext>> load_service_tls(const ServiceOptions& options) {
  if (options.certificate.empty()) return std::nullopt;
  const std::string chain = TRY(read_text(options.certificate));
  const auto identity = net::TlsIdentity::from_pem(chain, TRY(read_text(options.key)));
  if (!identity) return Failure(identity.error().within("--tls-cert and --tls-key"));
  return TRY(net::TlsContext::server(*identity));
}

}  // namespace

/// Members are destroyed in reverse: no handler runs by the time the fleet goes.
struct Service::State {
  State(ServiceOptions given, Environment environment, ledger::Ledger opened)
      : options(std::move(given)), host(std::move(environment)), ledger(std::move(opened)) {}

  const ServiceOptions options;
  const Environment host;
  const ledger::Ledger ledger;
  History history{ledger};
  Metrics metrics;
  Authenticator authenticator{
      Tokens(host.state),
      options.oidc ? std::make_unique<OidcIssuer>(*options.oidc, host.variables) : nullptr};
  Fleet fleet{options, host, metrics};
  Router router{{options, host, ledger, history, authenticator, fleet, metrics}};
  std::string url;
  std::optional<net::HttpServer> http;
};

Result<Service> Service::start(ServiceOptions options, Environment host) {
  TRY(check_service_options(options, host));
  net::HttpServerOptions http{.tls = TRY(load_service_tls(options)),
                              .max_body = max_json_body,
                              .max_connections = max_service_connections};
  Fd listener = TRY(net::listen_on(options.listen));
  const net::HostPort address{options.listen.host, TRY(net::local_address(listener.get())).port()};
  ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));

  auto state = std::make_unique<State>(std::move(options), std::move(host), std::move(ledger));
  state->url = (http.tls ? "https://" : "http://") + address.text();
  // Now, or the first caller would wait for it and take the service for hung.
  const auto index = state->history.index();
  if (const Status indexed = index ? (*index)->catch_up() : Failure(index.error()); !indexed)
    notice("runs cannot be searched for now: " + indexed.error().message);

  Router& router = state->router;
  http.screen = [&router](const net::HttpRequest& request) { return router.screen(request); };
  http.streams_body = [&router](const net::HttpRequest& request) { return router.streams_body(request); };
  const auto handle = [&router](const net::HttpRequest& request, net::HttpResponder& responder) {
    router.handle(request, responder);
  };
  state->http.emplace(TRY(net::HttpServer::start(std::move(listener), handle, std::move(http))));
  return Service(std::move(state));
}

Service::Service(std::unique_ptr<State> state) : state_(std::move(state)) {}
Service::Service(Service&&) noexcept = default;

Service::~Service() {
  // A handler may be waiting on a run, for an approver perhaps, so the runs end first.
  if (state_) state_->fleet.close();
}

const std::string& Service::url() const {
  return state_->url;
}

std::string Service::login_link() {
  return state_->url + "/#login=" + state_->authenticator.make_link("local");
}

}  // namespace cofferdam::service
