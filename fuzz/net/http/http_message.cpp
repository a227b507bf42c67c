// A request's body is as long as it says, and its headers can be written again without breaking a line.
#include <cstdlib>

#include "net/http/parser.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam::net;
  std::string input(reinterpret_cast<const char*>(data), size);
  HttpParser parser(HttpParser::Kind::request, 1024);
  const ParsedHttp& message = parser.message();
  if (!parser.feed(input) || !parser.feed(input) || !message.complete) return 0;
  if (message.length && *message.length != message.body.size()) std::abort();
  if (!message.headers.serialise()) std::abort();
  return 0;
}
