#include "service/api/router.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "service/api/operations.hpp"

namespace cofferdam::service {
namespace {

constexpr unsigned failures_each_second = 20;
constexpr unsigned failures_in_burst = 200;

net::HttpResponse too_frequent(std::string_view cause) {
  net::HttpResponse response = net::HttpResponse::error(429, cause);
  response.headers.set("Retry-After", "1");
  return response;
}

std::optional<net::HttpResponse> check_operation(const Operation& operation, const net::HttpRequest& request,
                                                 const Identity& caller) {
  const auto is_held = [&](Role role) { return caller.has(role); };
  if (!operation.roles.empty() && std::none_of(operation.roles.begin(), operation.roles.end(), is_held)) {
    return net::HttpResponse::error(
        403, fmt::format("this needs the role `{}`", name_of(operation.roles.front())));
  }
  const auto stated = parse_int(request.headers.get("Content-Length").value_or("0")).value_or(0);
  // Anybody may call an open operation, and none has a use for a body.
  if (operation.open && (stated > 0 || request.headers.get("Transfer-Encoding"))) {
    return net::HttpResponse::error(413, "this takes no body");
  }
  if (std::max(static_cast<std::size_t>(stated), request.body.size()) > operation.max_body()) {
    return net::HttpResponse::error(
        413, fmt::format("the body is longer than {}", format_size(operation.max_body())));
  }
  return std::nullopt;
}

net::HttpResponse no_such_operation(const std::vector<std::string>& other_methods) {
  if (other_methods.empty()) return net::HttpResponse::error(404, "there is no such path; see /openapi.json");
  net::HttpResponse response =
      net::HttpResponse::error(405, "this path takes " + join(other_methods, " or "));
  response.headers.set("Allow", join(other_methods, ", "));
  return response;
}

}  // namespace

std::optional<PathParameters> match_path(std::string_view pattern, std::string_view path) {
  const std::vector<std::string_view> wanted = split(pattern, '/');
  const std::vector<std::string_view> given = split(path, '/');
  if (wanted.size() != given.size()) return std::nullopt;
  PathParameters parameters;
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    if (!wanted[index].starts_with('{')) {
      if (wanted[index] != given[index]) return std::nullopt;
      continue;
    }
    const std::string value = percent_decode(given[index]).value_or("");
    if (value.empty() || value.contains('\0')) return std::nullopt;
    parameters.emplace(wanted[index].substr(1, wanted[index].size() - 2), value);
  }
  return parameters;
}

Router::Router(const Backend& backend)
    : backend_(backend),
      operations_(all_operations()),
      requests_(backend.options.quotas.requests_each_second, 2 * backend.options.quotas.requests_each_second),
      failures_(failures_each_second, failures_in_burst),
      under_way_(backend.options.quotas.requests_at_once) {}

std::optional<net::HttpResponse> Router::screen(const net::HttpRequest& request) {
  Admission admission = admit(request, Charge::yes);
  if (!admission.refusal) return std::nullopt;
  backend_.metrics.count_request(admission.operation != nullptr ? admission.operation->id : "none",
                                 admission.refusal->status);
  return with_safe_headers(std::move(*admission.refusal));
}

bool Router::streams_body(const net::HttpRequest& request) const {
  return std::ranges::any_of(operations_, [&](const Operation& operation) {
    return operation.streams_body && operation.method == request.method &&
           match_path(operation.path, request.path());
  });
}

void Router::handle(const net::HttpRequest& request, net::HttpResponder& responder) {
  // Again, because the token may have been revoked while the body came, and only now is its size certain.
  Admission admission = admit(request, Charge::no);
  const Operation* operation = admission.operation;
  Exchange exchange(backend_, request, responder, std::move(admission.caller),
                    std::move(admission.parameters));
  if (admission.refusal) {
    (void)exchange.send(std::move(*admission.refusal));
  } else if (const auto ticket = under_way_.take(exchange.caller.user); !ticket && !operation->open) {
    (void)exchange.send(too_frequent(
        fmt::format("you may have {} requests under way at once", backend_.options.quotas.requests_at_once)));
  } else if (const Status handled = operation->handle(exchange); !handled) {
    exchange.answer_error(handled.error());
  }
  backend_.metrics.count_request(operation != nullptr ? operation->id : "none", exchange.status());
}

Router::Admission Router::admit(const net::HttpRequest& request, Charge charge) {
  Admission admission;
  std::vector<std::string> other_methods;
  for (const Operation& operation : operations_) {
    auto parameters = match_path(operation.path, request.path());
    if (!parameters) continue;
    if (operation.method == request.method ||
        (operation.open && operation.method == "GET" && request.method == "HEAD")) {
      admission = {&operation, std::move(*parameters)};
    }
    other_methods.emplace_back(operation.method);
  }
  // Without a token, a caller does not even learn which paths the API has.
  const bool open =
      admission.operation != nullptr ? admission.operation->open : !request.path().starts_with("/v1");
  admission.refusal = check_site(request);
  if (!admission.refusal && !open) admission.refusal = authenticate(request, charge, admission.caller);
  if (!admission.refusal) {
    admission.refusal = admission.operation != nullptr
                            ? check_operation(*admission.operation, request, admission.caller)
                            : no_such_operation(other_methods);
  }
  return admission;
}

/// No cookie is ever set, so a foreign page has nothing to ride on. These checks are a second line.
std::optional<net::HttpResponse> Router::check_site(const net::HttpRequest& request) const {
  const bool secure = !backend_.options.certificate.empty();
  const std::string host = request.headers.get("Host").value_or("localhost");
  // A name that was rebound to loopback shows here. Under TLS the certificate gives it away.
  const auto server = net::HostPort::parse(host, 80);
  if (!secure && (!server || !net::is_loopback_host(server->host))) {
    return net::HttpResponse::error(
        421, "without TLS the service answers only to localhost and loopback addresses");
  }
  const auto origin = request.headers.get("Origin");
  if (origin && !equal_ignoring_case(*origin, (secure ? "https://" : "http://") + host)) {
    return net::HttpResponse::error(403, "requests from other sites are refused");
  }
  return std::nullopt;
}

std::optional<net::HttpResponse> Router::authenticate(const net::HttpRequest& request, Charge charge,
                                                      Identity& caller) {
  const auto bearer = request.headers.bearer_token();
  auto identity = bearer
                      ? backend_.authenticator.identify(*bearer)
                      : refuse("send `Authorization: Bearer TOKEN`; `cofferdam token create` makes a token");
  if (!identity) {
    if (!failures_.admit(request.peer))
      return too_frequent("too many requests have come without a valid token");
    if (identity.error().fault != Fault::refused)
      return net::HttpResponse::error(503, identity.error().message);
    net::HttpResponse response = net::HttpResponse::error(401, identity.error().message);
    response.headers.set("WWW-Authenticate", "Bearer");
    return response;
  }
  caller = std::move(*identity);
  if (charge == Charge::no || requests_.admit(caller.user)) return std::nullopt;
  return too_frequent(
      fmt::format("you may make {} requests a second", backend_.options.quotas.requests_each_second));
}

}  // namespace cofferdam::service
