#include "net/http/parser.hpp"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>

#include "base/text/text.hpp"

namespace cofferdam::net {

class HttpParser::Engine {
 public:
  virtual ~Engine() = default;
  virtual std::size_t take(std::string_view input, boost::beast::error_code& error) = 0;
  virtual void take_end(boost::beast::error_code& error) = 0;

  /// In a transfer, most input is body from its first byte to its last. That is handed over, and not copied.
  std::size_t input_size = 0;
  bool is_all_body = false;
};

namespace {

constexpr std::size_t usual_fields = 12;

template <bool is_request>
class BeastEngine final : public HttpParser::Engine, boost::beast::http::basic_parser<is_request> {
 public:
  BeastEngine(ParsedHttp& message, std::size_t max_header, bool skip_body) : message_(message) {
    this->header_limit(static_cast<std::uint32_t>(max_header));
    this->body_limit(std::numeric_limits<std::uint64_t>::max());
    this->skip(skip_body);
  }

  std::size_t take(std::string_view input, boost::beast::error_code& error) override {
    const std::size_t used = this->put(boost::asio::const_buffer(input.data(), input.size()), error);
    if (this->is_header_done() && !message_.head_complete) {
      message_.head_complete = true;
      message_.keep_alive = this->keep_alive();
      if (const auto length = this->content_length()) message_.length = *length;
    }
    message_.complete = this->is_done();
    return used;
  }

  void take_end(boost::beast::error_code& error) override {
    this->put_eof(error);
    message_.complete = this->is_done();
  }

 private:
  using Text = boost::beast::string_view;
  using Code = boost::beast::error_code;

  void on_request_impl(boost::beast::http::verb /*verb*/, Text method, Text target, int version,
                       Code& /*error*/) override {
    message_.method = method;
    message_.target = target;
    message_.version = version;
  }
  void on_response_impl(int status, Text /*reason*/, int version, Code& /*error*/) override {
    message_.status = status;
    message_.version = version;
  }
  void on_field_impl(boost::beast::http::field /*id*/, Text name, Text value, Code& /*error*/) override {
    auto& fields = (message_.head_complete ? message_.trailers : message_.headers).fields;
    fields.reserve(usual_fields);
    fields.emplace_back(name, value);
  }
  std::size_t on_body_impl(Text bytes, Code& /*error*/) override {
    is_all_body = bytes.size() == input_size && message_.body.empty();
    if (!is_all_body) message_.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text bytes, Code& error) override {
    return on_body_impl(bytes, error);
  }
  void on_header_impl(Code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/, Code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, Code& /*error*/) override {}
  void on_finish_impl(Code& /*error*/) override {}

  ParsedHttp& message_;
};

/// Beast takes an unknown coding for no body at all, which another reader would not.
Status check_framing(const HttpHeaders& headers) {
  const std::size_t codings = headers.count("Transfer-Encoding");
  if (codings + headers.count("Content-Length") > 1) return bad_input("the message states its length twice");
  if (codings == 1 && !equal_ignoring_case(*headers.get("Transfer-Encoding"), "chunked")) {
    return bad_input("the only transfer coding that is understood is `chunked`");
  }
  return {};
}

}  // namespace

HttpParser::HttpParser(Kind kind, std::size_t max_header) : max_header_(max_header) {
  if (kind == Kind::request) {
    engine_ = std::make_unique<BeastEngine<true>>(message_, max_header, false);
  } else {
    engine_ = std::make_unique<BeastEngine<false>>(message_, max_header, kind == Kind::reply_without_body);
  }
}

HttpParser::~HttpParser() = default;

Status HttpParser::feed(std::string& input) {
  namespace http = boost::beast::http;
  const bool in_head = !message_.head_complete;
  boost::beast::error_code error;
  std::size_t used = 0;
  engine_->input_size = input.size();
  while (!error && used < input.size() && !message_.complete && !(in_head && message_.head_complete)) {
    used += engine_->take(std::string_view(input).substr(used), error);
  }
  if (std::exchange(engine_->is_all_body, false)) message_.body.swap(input);
  input.erase(0, used);
  const bool starved = error == http::error::need_more;
  // Beast bounds neither a chunk's extensions nor the trailers.
  if (error == http::error::header_limit || (starved && input.size() > max_header_)) {
    return Failure(Error{fmt::format("the headers are longer than {}", format_size(max_header_)),
                         Fault::bad_input, EMSGSIZE});
  }
  if (error && !starved) return bad_input("malformed HTTP: {}", error.message());
  return in_head && message_.head_complete ? check_framing(message_.headers) : Status();
}

Status HttpParser::feed_end() {
  boost::beast::error_code error;
  if (message_.head_complete && !message_.complete) engine_->take_end(error);
  if (error || !message_.complete) return fail("the connection closed before the message was complete");
  return {};
}

std::string_view http_reason(int status) {
  namespace http = boost::beast::http;
  const auto reason = http::obsolete_reason(http::int_to_status(static_cast<unsigned>(status)));
  return {reason.data(), reason.size()};
}

}  // namespace cofferdam::net
