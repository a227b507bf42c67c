#include "base/http_client.hpp"

#include <mutex>

#include "base/encoding.hpp"
#include "base/http_parser.hpp"
#include "base/text.hpp"

namespace cofferdam {
namespace {

constexpr std::size_t max_reply_header = std::size_t{64} << 10;

struct WebProxy {
  HostPort server;
  std::string authorization;
};

std::string proxy_variable(const Variables& variables, std::string_view name) {
  for (const auto& [key, value] : variables) {
    if (!value.empty() && equal_ignoring_case(key, name)) return value;
  }
  return {};
}

bool bypasses_proxy(const Variables& variables, const HostPort& server) {
  const std::string list = lower(proxy_variable(variables, "no_proxy"));
  for (std::string_view entry : split(list, ',')) {
    entry = trim(entry);
    if (entry == "*" || entry == server.text()) return true;
    entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
    if (!entry.empty() && (server.host == entry || server.host.ends_with("." + std::string(entry))))
      return true;
  }
  return is_loopback_host(server.host);
}

Result<std::optional<WebProxy>> choose_proxy(const Variables& variables, const Url& url) {
  const std::string name = url.scheme + "_proxy";
  const std::string value = proxy_variable(variables, name);
  if (value.empty() || bypasses_proxy(variables, url.server)) return std::nullopt;
  std::string_view rest = value;
  if (rest.starts_with("http://")) rest.remove_prefix(7);
  if (rest.ends_with('/')) rest.remove_suffix(1);
  WebProxy proxy;
  if (const std::size_t at = rest.rfind('@'); at != std::string_view::npos) {
    proxy.authorization = "Basic " + to_base64(percent_decode(rest.substr(0, at)).value_or(""));
    rest.remove_prefix(at + 1);
  }
  auto server = HostPort::parse(rest, 80);
  if (!server || value.starts_with("https://")) return bad_input("{} must look like http://HOST:PORT", name);
  proxy.server = std::move(*server);
  return proxy;
}

Status open_tunnel(Stream& stream, const WebProxy& proxy, const HostPort& server, const Deadline& deadline) {
  HttpHeaders headers{{{"Host", server.text()}}};
  if (!proxy.authorization.empty()) headers.set("Proxy-Authorization", proxy.authorization);
  const std::string lines = TRY(headers.serialise());
  TRY(stream.write(fmt::format("CONNECT {} HTTP/1.1\r\n{}\r\n", server.text(), lines), deadline.remaining()));
  const HttpReply reply = TRY(read_http_reply(stream, "CONNECT", deadline.remaining()));
  if (!reply.ok()) return fail("the proxy {} answered {}", proxy.server.text(), reply.status);
  return {};
}

/// `proxy` is the one that will read this request; a tunnel's proxy reads none.
Result<std::string> format_call(const HttpCall& call, const Url& url, const std::optional<WebProxy>& proxy) {
  if (!is_http_token(call.method)) return bad_input("`{}` is no HTTP method", printable(call.method, 40));
  HttpHeaders headers = call.headers;
  if (!headers.get("Host")) headers.fields.emplace(headers.fields.begin(), "Host", url.authority());
  if (!headers.get("User-Agent")) headers.set("User-Agent", fmt::format("cofferdam/{}", version()));
  if (proxy && !proxy->authorization.empty()) headers.set("Proxy-Authorization", proxy->authorization);
  headers.set("Connection", "close");
  headers.erase("Transfer-Encoding");
  headers.erase("Content-Length");
  if (!call.body.empty() || (call.method != "GET" && call.method != "HEAD")) {
    headers.set("Content-Length", std::to_string(call.body.size()));
  }
  const std::string lines = TRY(headers.serialise());
  return fmt::format("{} {} HTTP/1.1\r\n{}\r\n{}", call.method, proxy ? url.text() : url.target, lines,
                     call.body);
}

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

struct HttpClient::State {
  HttpClientOptions options;
  std::mutex mutex;
  std::optional<TlsContext> tls;

  Result<TlsContext> tls_context() {
    const std::lock_guard lock(mutex);
    if (!tls) {
      // OpenSSL honours SSL_CERT_DIR by itself.
      TlsTrust trust = options.trust;
      const auto bundle = options.variables.find("SSL_CERT_FILE");
      if (trust.system && bundle != options.variables.end() && !bundle->second.empty()) {
        trust.files.push_back(bundle->second);
      }
      tls = TRY(TlsContext::client(trust));
    }
    return *tls;
  }

  Result<HttpReply> exchange(const HttpCall& call, const Url& url, const HttpReceiver& receiver) {
    const Deadline deadline(options.timeout);
    const auto detour = options.connect_to.find(url.server.text());
    const bool direct = detour != options.connect_to.end();
    std::optional<WebProxy> proxy;
    if (!direct) proxy = TRY(choose_proxy(options.variables, url));
    const std::string request = TRY(format_call(call, url, url.secure() ? std::nullopt : proxy));
    const HostPort& first_hop = direct ? detour->second : (proxy ? proxy->server : url.server);
    Stream stream(TRY(connect_to(first_hop, deadline.remaining())));

    const auto converse = [&]() -> Result<HttpReply> {
      if (url.secure()) {
        if (proxy) TRY(open_tunnel(stream, *proxy, url.server, deadline));
        const TlsContext context = TRY(tls_context());
        TRY(stream.connect_tls(context, url.server.host, deadline.remaining()));
      }
      // A server may refuse a request, and say why, before it has read all of it.
      const Status written = stream.write(request, deadline.remaining());
      auto reply = read_http_reply(stream, call.method, deadline.remaining(), options.max_body, receiver);
      if (!reply && !written) return Failure(written.error());
      return reply;
    };
    if (receiver.socket) receiver.socket(stream.fd());
    auto reply = converse();
    if (receiver.socket) receiver.socket(-1);
    return reply;
  }
};

HttpClient::HttpClient(HttpClientOptions options) : state_(std::make_shared<State>()) {
  state_->options = std::move(options);
}

Result<HttpReply> HttpClient::send(const HttpCall& call, const HttpReceiver& receiver) const {
  const Url url = TRY(Url::parse(call.url));
  auto reply = state_->exchange(call, url, receiver);
  if (!reply) return Failure(reply.error().within(fmt::format("{}://{}", url.scheme, url.authority())));
  return reply;
}

}  // namespace cofferdam
