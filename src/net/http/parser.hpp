// Beast's HTTP/1.1 parser behind a light header.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "net/http/headers.hpp"

namespace cofferdam::net {

/// What has been read of one message.
struct ParsedHttp {
  std::string method;
  std::string target;
  int status = 0;
  int version = 0;  ///< 10 or 11.
  HttpHeaders headers;
  HttpHeaders trailers;
  std::optional<std::uint64_t> length;
  bool keep_alive = false;
  bool head_complete = false;
  bool complete = false;
  std::string body;  ///< Grows without limit; the caller checks it, and may empty it.
};

class HttpParser {
 public:
  enum class Kind { request, reply, reply_without_body };

  HttpParser(Kind kind, std::size_t max_header);
  ~HttpParser();

  /// Takes what it can from the front of `input`, and pauses after the head. A head that is too long is bad
  /// input with the code EMSGSIZE.
  Status feed(std::string& input);
  /// The peer has closed. An error unless that is how this message ends.
  Status feed_end();
  [[nodiscard]] ParsedHttp& message() { return message_; }

  class Engine;

 private:
  ParsedHttp message_;
  std::size_t max_header_;
  std::unique_ptr<Engine> engine_;
};

/// "Not Found".
std::string_view http_reason(int status);

}  // namespace cofferdam::net
