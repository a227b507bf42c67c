#include "broker/inspect/response.hpp"

#include "base/text/text.hpp"
#include "broker/inspect/judge.hpp"

namespace cofferdam::broker {

void limit_response_codings(net::HttpHeaders& request_headers, bool has_credential) {
  if (request_headers.count("grpc-accept-encoding") > 0)
    request_headers.set("grpc-accept-encoding", "identity");
  const auto accepted = request_headers.get("accept-encoding");
  if (!accepted) return;
  std::vector<std::string> kept;
  // A part of a compressed body cannot be decoded, and an API's answers are too short to gain from
  // compression.
  if (!has_credential && request_headers.count("range") == 0) {
    for (const std::string_view item : split(*accepted, ',')) {
      if (secrets::parse_coding(trim(item.substr(0, item.find(';'))))) kept.emplace_back(trim(item));
    }
  }
  request_headers.set("Accept-Encoding", kept.empty() ? "identity" : join(kept, ", "));
}

void ResponsePipe::scrub(net::HttpHeaders& headers) const {
  if (!filter_ || headers.fields.empty()) return;
  std::string all;
  all.reserve(512);
  for (const auto& [name, value] : headers.fields)
    all.append(name).append(1, '\0').append(value).append(1, '\0');
  if (!vault_.brokered->find(all)) return;
  const auto filter = make_scrub_filter(vault_, on_scrubbed_);
  for (auto& [name, value] : headers.fields) {
    (void)filter->pass(name, true);
    (void)filter->pass(value, true);
  }
}

Judged<void> ResponsePipe::begin(Flow& from, Flow& to, const Terms& terms) {
  Head& head = *from.head;
  strip_connection_headers(head.headers);
  if (head.upgrade && head.headers.count("sec-websocket-extensions") > 0) {
    return refused(502, "bad_response", "the upstream chose a WebSocket extension that was not offered");
  }
  if (!vault_.brokered->empty()) {
    const auto make = [this] { return make_scrub_filter(vault_, on_scrubbed_); };
    filter_ = head.upgrade ? make_frame_filter(make) : make();
    if (terms.is_http2) filter_ = follow_grpc_messages(head.headers, std::move(filter_));
    // Such a body is a file that is merely stored compressed.
    const bool keeps_coding = !terms.has_credential && !terms.takes_codings;
    const auto coding = head.has_body && !keeps_coding ? content_coding(head.headers) : std::nullopt;
    // The header is not quoted, since it has not been scrubbed.
    if (!coding)
      return refused(502, "bad_response", "the response cannot be scrubbed: its content coding is unknown");
    if (terms.has_credential && head.headers.get("grpc-encoding").value_or("identity") != "identity") {
      return refused(502, "bad_response",
                     "the response cannot be scrubbed: its gRPC messages are compressed");
    }
    if (*coding) {
      decompressor_ = secrets::Decompressor::make(**coding);
      head.headers.erase("content-encoding");
      head.length.reset();
    }
  }
  scrub(head.headers);
  to.head = std::move(head);
  return {};
}

Judged<std::string> ResponsePipe::decode(Flow& from, std::size_t window) {
  std::string decoded;
  std::string_view input = from.data;
  has_decoded_ |= !input.empty();
  do {
    const auto piece = decompressor_->read(input);
    if (!piece)
      return refused(502, "bad_response", "the compressed response is damaged: " + piece.error().message);
    decoded += *piece;
    decoding_ = !piece->empty();
  } while (decoding_ && decoded.size() < window);
  from.data.erase(0, decoding_ ? from.data.size() - input.size() : std::string::npos);
  if (from.is_drained() && !decoding_ && has_decoded_ && !decompressor_->complete()) {
    return refused(502, "bad_response", "the compressed response was cut short");
  }
  return decoded;
}

Judged<bool> ResponsePipe::move(Flow& from, Flow& to, std::size_t window) {
  if (to.ended || (from.data.empty() && !from.ended && !decoding_) || !to.has_room()) return false;
  std::string data;
  if (decompressor_) {
    auto decoded = decode(from, window);
    if (!decoded) return std::unexpected(decoded.error());
    data = *std::move(decoded);
  } else {
    data.swap(from.data);
  }
  const bool last = from.is_drained() && !decoding_;
  for (Filter* filter : {filter_.get(), reader_.get()}) {
    if (filter == nullptr) continue;
    if (auto passed = filter->pass(data, last); !passed) return std::unexpected(passed.error());
  }
  to.add(data);
  if (last) {
    strip_connection_headers(from.trailers);
    scrub(from.trailers);
    to.trailers = std::move(from.trailers);
    to.ended = true;
  }
  return true;
}

}  // namespace cofferdam::broker
