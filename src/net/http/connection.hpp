// One connection of an HttpServer.
#pragma once

#include "net/http/server.hpp"

namespace cofferdam::net {

/// Answers requests until the client leaves, a limit is passed or the socket is shut down.
void serve_http_connection(Stream& stream, const HttpHandler& handler, const HttpServerOptions& options);

/// A whole response after which the connection closes.
std::string format_last_response(const HttpResponse& response);

}  // namespace cofferdam::net
