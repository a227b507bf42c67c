#include "broker/http/http1.hpp"

#include "base/text/text.hpp"
#include "broker/inspect/request.hpp"

namespace cofferdam::broker {
namespace {

void append_header_lines(std::string& text, const net::HttpHeaders& headers) {
  for (const auto& [name, value] : headers.fields)
    text.append(name).append(": ").append(value).append("\r\n");
}

bool upgrades_to_websocket(const net::HttpHeaders& headers) {
  const auto protocol = headers.get("upgrade");
  return protocol && equal_ignoring_case(*protocol, "websocket");
}

}  // namespace

Judged<void> take_request_head(net::ParsedHttp& message, Head& head) {
  std::size_t hosts = 0;
  bool chunked = false;
  bool has_plain_length = true;
  for (const auto& [name, value] : message.headers.fields) {
    if (equal_ignoring_case(name, "host") && ++hosts == 1) head.authority = value;
    chunked |= equal_ignoring_case(name, "transfer-encoding");
    if (equal_ignoring_case(name, "content-length"))
      has_plain_length = value.find_first_not_of("0123456789") == std::string::npos;
  }
  head.method = message.method;
  head.target = std::move(message.target);
  head.length = message.length;
  head.has_body = !message.complete;
  head.upgrade = head.method == "GET" && message.version == 11 && upgrades_to_websocket(message.headers);
  head.headers = std::move(message.headers);
  std::erase_if(head.headers.fields,
                [](const auto& field) { return equal_ignoring_case(field.first, "host"); });

  if (hosts != 1) return refused(400, "bad_host", "a request needs exactly one Host header");
  if (!has_plain_length) return refused(400, "bad_request", "Content-Length is not one number");
  if (chunked && message.version == 10) return refused(400, "bad_request", "HTTP/1.0 has no chunks");
  return {};
}

Head take_response_head(net::ParsedHttp& message) {
  const bool upgrade = message.status == 101 && upgrades_to_websocket(message.headers);
  return {.status = message.status,
          .headers = std::move(message.headers),
          .length = message.length,
          .has_body = !message.complete,
          .upgrade = upgrade};
}

bool take_body(net::ParsedHttp& message, Flow& flow) {
  const bool changed = !message.body.empty() || message.complete != flow.ended;
  flow.add(message.body);
  if (message.complete && !std::exchange(flow.ended, true)) flow.trailers = std::move(message.trailers);
  return changed;
}

void Http1Writer::write_head(Socket& socket, std::string first_line, const Head& head, bool chunked,
                             std::string_view extra) {
  began_ = true;
  chunked_ = chunked;
  std::string text = std::move(first_line);
  text.reserve(512);
  append_header_lines(text, head.headers);
  if (head.length) text.append("Content-Length: ").append(std::to_string(*head.length)).append("\r\n");
  if (chunked) text += "Transfer-Encoding: chunked\r\n";
  socket.write(text.append(extra).append("\r\n"));
}

void Http1Writer::write_body(Socket& socket, Flow& flow, bool discard) {
  if (!flow.data.empty() && !discard) {
    if (chunked_) socket.write(fmt::format("{:x}\r\n", flow.data.size()));
    socket.write(flow.data);
    if (chunked_) socket.write("\r\n");
  }
  release(flow.data);
  if (!flow.ended || std::exchange(ended_, true) || !chunked_) return;
  std::string last = "0\r\n";
  append_header_lines(last, flow.trailers);
  socket.write(last + "\r\n");
}

}  // namespace cofferdam::broker
