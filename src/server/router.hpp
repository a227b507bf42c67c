// The door of the API. In order it checks the site that a request comes from, the token, the rate, the path,
// the role and the size, all before the body is read.
#pragma once

#include <optional>
#include <vector>

#include "server/exchange.hpp"
#include "server/throttle.hpp"

namespace cofferdam::server {

/// The values of the "{name}" segments of `pattern`, if `path` matches it. None is empty or holds a NUL.
std::optional<PathParameters> match_path(std::string_view pattern, std::string_view path);

/// Thread-safe.
class Router {
 public:
  explicit Router(const Backend& backend);

  /// For `HttpServerOptions::screen`.
  std::optional<HttpResponse> screen(const HttpRequest& request);
  void handle(const HttpRequest& request, HttpResponder& responder);

 private:
  struct Admission {
    const Operation* operation = nullptr;  ///< Null if none matches.
    PathParameters parameters;
    Identity caller;
    std::optional<HttpResponse> refusal;
  };
  enum class Charge : bool { no, yes };

  Admission admit(const HttpRequest& request, Charge charge);
  [[nodiscard]] std::optional<HttpResponse> check_site(const HttpRequest& request) const;
  std::optional<HttpResponse> authenticate(const HttpRequest& request, Charge charge, Identity& caller);

  const Backend backend_;
  const std::vector<Operation> operations_;
  RateLimit requests_;
  RateLimit failures_;
  ConcurrencyLimit under_way_;
};

}  // namespace cofferdam::server
