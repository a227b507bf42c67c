#include "net/http/parser.hpp"

#include "support/testing.hpp"

namespace cofferdam::net {
namespace {

TEST(HttpParser, ABodyIsTheSameInPiecesOfAnySize) {
  const std::string next = "HTTP/1.1 204";
  for (const std::string& reply :
       {"HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\nhello, world" + next,
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n7\r\nhello, \r\n5\r\nworld\r\n0\r\n\r\n" +
            next}) {
    for (std::size_t size = 1; size <= reply.size(); ++size) {
      for (const bool takes_each_piece : {false, true}) {
        HttpParser parser(HttpParser::Kind::reply, 1024);
        std::string input;
        std::string body;
        for (std::size_t at = 0; at < reply.size(); at += size) {
          input += reply.substr(at, size);
          // The first call stops after the head.
          for (int call = 0; call < 2; ++call) must(parser.feed(input));
          if (takes_each_piece) body += std::exchange(parser.message().body, {});
        }
        EXPECT_EQ(body + parser.message().body, "hello, world") << size;
        EXPECT_EQ(input, next) << size;
      }
    }
  }
}

}  // namespace
}  // namespace cofferdam::net
