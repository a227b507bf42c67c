// A request that is accepted names its listener's host, and nothing in it can break out of its line.
#include <cstdlib>

#include "broker/http/http1.hpp"
#include "broker/inspect/request.hpp"
#include "broker/terms/limits.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam;
  using namespace cofferdam::broker;
  std::string input(reinterpret_cast<const char*>(data), size);
  net::HttpParser parser(net::HttpParser::Kind::request, limits::head_size);
  Head head;
  if (!parser.feed(input) || !parser.message().head_complete || !take_request_head(parser.message(), head))
    return 0;
  Request request;
  if (!normalise(head, {{"*.a.test", policy::Scheme::https, "198.18.0.2", 443}, "x.a.test"}, request))
    return 0;

  if (request.destination.authority() != "x.a.test" || !request.headers.serialise()) std::abort();
  if ((request.method + request.target.text()).find_first_of(std::string_view(" \r\n\0", 4)) !=
      std::string::npos)
    std::abort();
  for (const char* name : {"host", "content-length", "transfer-encoding", "connection", "upgrade"}) {
    if (request.headers.count(name) > 0) std::abort();
  }
  return 0;
}
