// The input is what a client sends on one connection to the server of the engine and the service. Its handler
// sees no body past the limit, and whatever it answers is HTTP.

#include <sys/socket.h>

#include "net/http/server.hpp"
#include "net/unix_sockets.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {
namespace {

constexpr std::size_t most_body = 64;

void answer_any_request(const net::HttpRequest& request, net::HttpResponder& responder) {
  require(request.body.size() <= most_body && request.headers.serialise().has_value(),
          "a request is within its limits");
  std::ignore = request.query("a");
  if (request.headers.get("Upgrade")) {
    std::ignore = responder.upgrade(101, {});
    return;
  }
  std::string body = request.body;
  for (std::string bytes; request.method == "PUT" && !(bytes = responder.read_body().value_or("")).empty();)
    body += bytes;
  if (responder.begin(200, {})) std::ignore = responder.write(body);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const TempFolder scratch = scratch_folder();
  static const std::string socket = scratch.path() + "/socket";
  static const net::HttpServer server = must(net::HttpServer::start(
      must(net::listen_at(socket)), answer_any_request,
      {.max_header = 512, .max_body = most_body, .streams_body = [](const net::HttpRequest& request) {
         return request.method == "PUT";
       }}));
  const Fd connection = must(net::connect_at(socket));
  std::ignore = write_all(connection.get(), as_text(data, size));
  shutdown(connection.get(), SHUT_WR);
  const std::string reply = read_all(connection.get(), std::size_t{1} << 24).value_or("");
  require(reply.empty() || reply.starts_with("HTTP/1.1 "), "a reply is HTTP");
  return 0;
}

}  // namespace cofferdam::fuzz
