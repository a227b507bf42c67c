// The door of the API. In order it checks the site that a request comes from, the token, the rate, the path,
// the role and the size, all before the body is read.
#pragma once

#include <optional>
#include <vector>

#include "service/access/throttle.hpp"
#include "service/api/exchange.hpp"

namespace cofferdam::service {

/// The values of the "{name}" segments of `pattern`, if `path` matches it. None is empty or holds a NUL.
std::optional<PathParameters> match_path(std::string_view pattern, std::string_view path);

/// Thread-safe.
class Router {
 public:
  explicit Router(const Backend& backend);

  /// For `HttpServerOptions::screen`.
  std::optional<net::HttpResponse> screen(const net::HttpRequest& request);
  [[nodiscard]] bool streams_body(const net::HttpRequest& request) const;
  void handle(const net::HttpRequest& request, net::HttpResponder& responder);

 private:
  struct Admission {
    const Operation* operation = nullptr;  ///< Null if none matches.
    PathParameters parameters;
    Identity caller;
    std::optional<net::HttpResponse> refusal;
  };
  enum class Charge : bool { no, yes };

  Admission admit(const net::HttpRequest& request, Charge charge);
  [[nodiscard]] std::optional<net::HttpResponse> check_site(const net::HttpRequest& request) const;
  std::optional<net::HttpResponse> authenticate(const net::HttpRequest& request, Charge charge,
                                                Identity& caller);

  const Backend backend_;
  const std::vector<Operation> operations_;
  RateLimit requests_;
  RateLimit failures_;
  ConcurrencyLimit under_way_;
};

}  // namespace cofferdam::service
