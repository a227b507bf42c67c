#include "assess/report/page_parts.hpp"
#include "service/api/assets.hpp"
#include "service/api/operations.hpp"

namespace cofferdam::service {
namespace {

Status send_asset(Exchange& exchange, std::string_view name, std::string type) {
  const auto content = assets().find(name);
  if (!content) return no_such("file");
  return exchange.send(net::HttpResponse::content(200, std::move(type), std::string(*content)));
}

Status get_health(Exchange& exchange) {
  return exchange.reply(200, Json::object({{"ok", true}}));
}

Status get_description(Exchange& exchange) {
  return send_asset(exchange, "openapi.json", "application/json");
}

Status get_console(Exchange& exchange) {
  return send_asset(exchange, "console.html", "text/html; charset=utf-8");
}

Status get_console_file(Exchange& exchange) {
  const std::string& name = exchange.parameter("file");
  if (name.ends_with(".js")) return send_asset(exchange, name, "text/javascript; charset=utf-8");
  if (name == "console.css") return send_asset(exchange, name, "text/css; charset=utf-8");
  if (name != "report.css") return no_such("file");
  return exchange.send(net::HttpResponse::content(200, "text/css; charset=utf-8", assess::page_style()));
}

Status get_metrics(Exchange& exchange) {
  const Backend& backend = exchange.backend;
  return exchange.send(net::HttpResponse::content(200, "text/plain; version=0.0.4",
                                                  backend.metrics.render(backend.fleet.running())));
}

Status get_caller(Exchange& exchange) {
  return exchange.reply(200, exchange.caller.to_json());
}

Status open_console_session(Exchange& exchange) {
  const std::string bearer = exchange.request.headers.bearer_token().value_or("");
  return exchange.reply(201,
                        Json::object({{"token", TRY(exchange.backend.authenticator.open_session(bearer))}}));
}

bool offers_login(const Exchange& exchange) {
  const std::optional<OidcOptions>& oidc = exchange.backend.options.oidc;
  return oidc && !oidc->client.empty();
}

/// The issuer sends a browser only to an address that was registered with it.
std::string console_address(const Exchange& exchange) {
  const char* const scheme = exchange.backend.options.certificate.empty() ? "http" : "https";
  return fmt::format("{}://{}/", scheme, exchange.request.headers.get("Host").value_or(""));
}

Status get_login(Exchange& exchange) {
  if (!offers_login(exchange)) return exchange.reply(200, Json::object({{"provider", Json()}}));
  Json login = Json::object();
  if (exchange.request.query("begin") == "true")
    login = encode(TRY(exchange.backend.authenticator.issuer()->begin_login(console_address(exchange),
                                                                            exchange.request.peer)));
  return exchange.reply(200, login.set("provider", exchange.backend.options.oidc->issuer));
}

Status finish_login(Exchange& exchange) {
  if (!offers_login(exchange)) return no_such("identity provider");
  const auto code = exchange.request.query("code");
  const auto verifier = exchange.request.query("verifier");
  if (!code || !verifier) return bad_input("a login needs `code` and `verifier`");
  Authenticator& authenticator = exchange.backend.authenticator;
  Identity identity = TRY(authenticator.issuer()->finish_login(
      console_address(exchange), exchange.request.peer, *code, *verifier, now()));
  return exchange.reply(201, Json::object({{"token", authenticator.open_session_for(std::move(identity))}}));
}

Status close_console_session(Exchange& exchange) {
  exchange.backend.authenticator.close_session(exchange.request.headers.bearer_token().value_or(""));
  return exchange.send({.status = 204});
}

}  // namespace

std::vector<Operation> site_operations() {
  return {{"getHealth", "GET", "/healthz", {}, get_health, true},
          {"getDescription", "GET", "/openapi.json", {}, get_description, true},
          {"getConsole", "GET", "/", {}, get_console, true},
          {"getConsoleFile", "GET", "/console/{file}", {}, get_console_file, true},
          {"getLogin", "GET", "/login", {}, get_login, true},
          {"finishLogin", "POST", "/login", {}, finish_login, true},
          {"getMetrics", "GET", "/metrics", {Role::monitor, Role::overseer}, get_metrics},
          {"getCaller", "GET", "/v1/me", {}, get_caller},
          {"openSession", "POST", "/v1/session", {}, open_console_session},
          {"closeSession", "DELETE", "/v1/session", {}, close_console_session}};
}

std::vector<Operation> all_operations() {
  std::vector<Operation> all;
  for (const auto& group : {site_operations(), sandbox_operations(), command_operations(), file_operations(),
                            policy_operations(), record_operations(), search_operations()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

}  // namespace cofferdam::service
