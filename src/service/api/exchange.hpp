// What the handler of one operation is given, and how it answers.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "net/http/server.hpp"
#include "service/access/authenticator.hpp"
#include "service/operator/history.hpp"
#include "service/operator/metrics.hpp"
#include "service/operator/options.hpp"
#include "service/sandboxes/fleet.hpp"

namespace cofferdam::service {

inline constexpr std::size_t max_json_body = std::size_t{1} << 20;
inline constexpr std::size_t max_streamed_body = std::size_t{32} << 30;

/// The parts of a service, which its handlers share.
struct Backend {
  const ServiceOptions& options;
  const Environment& host;
  const ledger::Ledger& ledger;
  History& history;
  Authenticator& authenticator;
  Fleet& fleet;
  Metrics& metrics;
};

using PathParameters = std::map<std::string, std::string, std::less<>>;

/// One request from a caller who has been authenticated and has a role that the operation takes.
class Exchange {
 public:
  Exchange(const Backend& shared, const net::HttpRequest& asked, net::HttpResponder& responder,
           Identity identity, PathParameters parameters)
      : backend(shared),
        request(asked),
        caller(std::move(identity)),
        responder_(responder),
        parameters_(std::move(parameters)) {}

  const Backend& backend;
  const net::HttpRequest& request;
  const Identity caller;

  /// What stood for "{name}" in the path, decoded.
  [[nodiscard]] const std::string& parameter(std::string_view name) const;
  /// The caller's sandbox that "{label}" names. It may not exist.
  [[nodiscard]] Result<SandboxKey> sandbox() const;
  /// That sandbox, started if need be.
  [[nodiscard]] Result<Fleet::Lease> lease() const;
  /// For an operation with `streams_body`: the next bytes, and none at the end.
  Result<std::string> read_body();
  /// The body, which must be a JSON object; an empty one for no body.
  [[nodiscard]] Result<Json> body() const;
  /// A query parameter from 0 to `max`.
  [[nodiscard]] Result<std::int64_t> number(std::string_view name, std::int64_t usual,
                                            std::int64_t max) const;

  Status reply(int status, const Json& value);
  Status send(net::HttpResponse response);
  /// Starts a streamed 200 of that type, unless one has begun, and adds `bytes` to it.
  Status stream(std::string_view type, std::string_view bytes);
  /// Adds a line to a stream of JSON Lines.
  Status stream_line(const Json& value);
  /// Answers 101, and joins the connection to `socket` until both have ended.
  Status tunnel(int socket);
  /// Answers with the status that fits `error`, or breaks off a stream.
  void answer_error(const Error& error);

  /// What was sent; 0 before that.
  [[nodiscard]] int status() const { return status_; }
  [[nodiscard]] int connection() const { return responder_.fd(); }
  [[nodiscard]] bool gone() const { return responder_.gone(); }

 private:
  net::HttpResponder& responder_;
  PathParameters parameters_;
  int status_ = 0;
  std::size_t received_ = 0;
};

inline constexpr std::string_view json_lines_type = "application/jsonl";

/// Adds the headers that every answer has: no caching, no sniffing, no framing, and only our own scripts.
net::HttpResponse with_safe_headers(net::HttpResponse response);

/// One entry of assets/openapi.json.
struct Operation {
  std::string_view id;
  std::string_view method;
  std::string_view path;
  /// The caller needs one of these. Empty takes any caller who is authenticated.
  std::vector<Role> roles;
  Status (*handle)(Exchange&);
  bool open = false;  ///< It needs no token.
  bool streams_body = false;

  [[nodiscard]] std::size_t max_body() const { return streams_body ? max_streamed_body : max_json_body; }
};

}  // namespace cofferdam::service
