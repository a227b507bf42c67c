#include "service/api/exchange.hpp"

#include "base/console/console.hpp"
#include "base/text/text.hpp"

namespace cofferdam::service {
namespace {

int http_status_of(const Error& error) {
  if (error.fault == Fault::no_answer) return 500;
  if (error.code == ENOENT) return 404;
  if (error.code == EEXIST || error.code == EBUSY || error.code == EPIPE) return 409;
  if (error.code == EFBIG) return 413;
  if (error.code == ECONNREFUSED) return 502;
  if (error.code == EDQUOT) return 429;
  if (error.code == EAGAIN) return 503;
  return error.fault == Fault::refused ? 403 : 400;
}

}  // namespace

const std::string& Exchange::parameter(std::string_view name) const {
  return parameters_.find(name)->second;
}

Result<SandboxKey> Exchange::sandbox() const {
  return SandboxKey{caller.user, TRY(storage::SandboxName::parse(parameter("label")))};
}

Result<Fleet::Lease> Exchange::lease() const {
  return backend.fleet.lease(TRY(sandbox()));
}

Result<std::string> Exchange::read_body() {
  std::string bytes = TRY(responder_.read_body());
  received_ += bytes.size();
  if (received_ <= max_streamed_body) return bytes;
  return Failure(Error{"the body is longer than " + format_size(max_streamed_body), Fault::bad_input, EFBIG});
}

Result<Json> Exchange::body() const {
  if (request.body.empty()) return Json::object();
  auto value = parse_json(request.body, {.refuse_case_twins = true});
  if (!value) return Failure(value.error().within("the body is not sound JSON"));
  if (!value->is_object()) return bad_input("the body must be a JSON object, not {}", value->type_name());
  return value;
}

Result<std::int64_t> Exchange::number(std::string_view name, std::int64_t usual, std::int64_t max) const {
  const auto text = request.query(name);
  if (!text) return usual;
  const auto value = parse_int(*text);
  if (!value || *value < 0 || *value > max) return bad_input("`{}` must be a number from 0 to {}", name, max);
  return *value;
}

Status Exchange::reply(int status, const Json& value) {
  return send(net::HttpResponse::json(status, value));
}

Status Exchange::send(net::HttpResponse response) {
  status_ = response.status;
  return responder_.send(with_safe_headers(std::move(response)));
}

Status Exchange::stream(std::string_view type, std::string_view bytes) {
  if (status_ == 0) {
    status_ = 200;
    TRY(responder_.begin(status_,
                         with_safe_headers(net::HttpResponse::content(200, std::string(type), "")).headers));
  }
  return responder_.write(bytes);
}

Status Exchange::stream_line(const Json& value) {
  return stream(json_lines_type, value.dump() + "\n");
}

Status Exchange::tunnel(int socket) {
  status_ = 101;
  net::HttpHeaders headers;
  headers.set("Connection", "Upgrade").set("Upgrade", "tcp");
  TRY(responder_.upgrade(status_, headers)).splice(socket);
  return {};
}

void Exchange::answer_error(const Error& error) {
  if (status_ != 0) return responder_.abandon();
  const int status = http_status_of(error);
  if (status == 500 && !responder_.gone()) {
    notice(
        fmt::format("{} {}: {}", request.method, printable(request.path(), 200), printable(error.message)));
  }
  (void)send(net::HttpResponse::error(status, error.message));
}

net::HttpResponse with_safe_headers(net::HttpResponse response) {
  // Styles may be inline because a report carries its own.
  response.headers.set("Cache-Control", "no-store")
      .set("X-Content-Type-Options", "nosniff")
      .set("Referrer-Policy", "same-origin")
      .set("Cross-Origin-Opener-Policy", "same-origin")
      .set("Cross-Origin-Resource-Policy", "same-origin")
      .set("Content-Security-Policy",
           "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
           "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
  return response;
}

}  // namespace cofferdam::service
