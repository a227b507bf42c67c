// Reads the reply to a request that was written by hand, as the probes' are.

#include "base/text/text.hpp"
#include "net/http/client.hpp"
#include "net/http/parser.hpp"

namespace cofferdam::net {
namespace {

/// Feeds what is buffered, or else what comes next.
Status advance_reply(HttpParser& parser, Stream& stream, std::string& input, const Deadline& deadline) {
  const std::size_t buffered = input.size();
  TRY(parser.feed(input));
  if (input.size() != buffered) return {};
  if (deadline.passed()) return Failure(Error{"the reply took too long", Fault::no_answer, ETIMEDOUT});
  const std::string bytes = TRY(stream.read(deadline.remaining()));
  input += bytes;
  return bytes.empty() ? parser.feed_end() : Status();
}

}  // namespace

Result<HttpReply> read_http_reply(Stream& stream, std::string_view method, Millis timeout,
                                  std::size_t max_body, const HttpReceiver& receiver) {
  const Deadline deadline(timeout);
  const bool bodiless = method == "HEAD" || method == "CONNECT";
  std::string input;
  for (;;) {
    HttpParser parser(bodiless ? HttpParser::Kind::reply_without_body : HttpParser::Kind::reply,
                      max_reply_header);
    ParsedHttp& message = parser.message();
    while (!message.head_complete) TRY(advance_reply(parser, stream, input, deadline));
    if (message.status < 200 && message.status != 101) continue;

    HttpReply reply{message.status, std::move(message.headers), {}};
    if (receiver.head && !receiver.head(reply)) return reply;
    while (!message.complete) {
      TRY(advance_reply(parser, stream, input, deadline));
      if (receiver.data && !message.body.empty() && !receiver.data(std::exchange(message.body, {}))) break;
      if (message.body.size() > max_body) return fail("the reply is longer than {}", format_size(max_body));
    }
    reply.body = std::move(message.body);
    return reply;
  }
}

}  // namespace cofferdam::net
