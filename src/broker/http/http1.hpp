// HTTP/1.1 on the wire, for both sides of the broker. Every message is written afresh from its parts, so the
// receiver sees only our framing.
#pragma once

#include <string>
#include <string_view>

#include "broker/io/socket.hpp"
#include "broker/io/stream.hpp"
#include "net/http/parser.hpp"

namespace cofferdam::broker {

/// Takes the head out of a parsed request, and refuses what servers frame or address differently.
Judged<void> take_request_head(net::ParsedHttp& message, Head& head);
Head take_response_head(net::ParsedHttp& message);
/// Moves what has been parsed of the body. Returns whether that changed the flow.
bool take_body(net::ParsedHttp& message, Flow& flow);

/// Writes one message.
class Http1Writer {
 public:
  /// `extra` is more header lines, each with its line end.
  void write_head(Socket& socket, std::string first_line, const Head& head, bool chunked,
                  std::string_view extra);
  /// Writes what the flow holds, and the message's end when the flow has ended. With `discard` the data is
  /// dropped, as for a response to HEAD.
  void write_body(Socket& socket, Flow& flow, bool discard = false);

  [[nodiscard]] bool began() const { return began_; }
  [[nodiscard]] bool ended() const { return ended_; }

 private:
  bool chunked_ = false;
  bool began_ = false;
  bool ended_ = false;
};

inline constexpr std::string_view upgrade_lines = "Connection: Upgrade\r\nUpgrade: websocket\r\n";

}  // namespace cofferdam::broker
