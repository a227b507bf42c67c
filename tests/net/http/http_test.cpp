#include <future>

#include "net/http/client.hpp"
#include "net/http/server.hpp"
#include "support/testing.hpp"

namespace cofferdam::net {
namespace {

constexpr Millis http_patience{60000};

void echo_request(const HttpRequest& request, HttpResponder& responder) {
  (void)responder.send(
      HttpResponse::content(200, "text/plain", request.method + request.target + request.body));
}

struct LocalSite {
  explicit LocalSite(HttpHandler handler = echo_request, HttpServerOptions options = {}) {
    Fd listener = must(listen_on(address));
    address.port = must(local_address(listener.get())).port();
    url = (options.tls ? "https://" : "http://") + address.text();
    server.emplace(must(HttpServer::start(std::move(listener), std::move(handler), std::move(options))));
  }
  [[nodiscard]] Stream dial() const { return Stream(must(connect_to(address, http_patience))); }
  [[nodiscard]] HttpReply raw(std::string_view request) const {
    Stream stream = dial();
    must(stream.write(request, http_patience));
    return must(read_http_reply(stream, "GET", http_patience));
  }

  HostPort address{"127.0.0.1", 0};
  std::string url;
  std::optional<HttpServer> server;
};

TEST(Http, CarriesALargeBodyBothWays) {
  const std::string body(3 << 20, 'x');
  const LocalSite site;
  EXPECT_TRUE(must(HttpClient().send({"PUT", site.url + "/a?b", {}, body})).body == "PUT/a?b" + body);
  EXPECT_EQ(must(HttpClient().send({"HEAD", site.url})).body, "");
  EXPECT_TRUE(contains(error_of(HttpClient({.max_body = 4}).send({"GET", site.url + "/a"})), "longer than"));
}

TEST(Http, KeepsAConnectionAndReadsChunks) {
  const LocalSite site;
  Stream stream = site.dial();
  for (int round = 0; round < 2; ++round) {
    must(stream.write(
        "POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"
        "1\r\na\r\n2;x=y\r\nbc\r\n0\r\nLate: 1\r\n\r\n",
        http_patience));
    EXPECT_EQ(must(read_http_reply(stream, "POST", http_patience)).body, "POST/abc");
  }
}

TEST(Http, RefusesMalformedRequests) {
  const LocalSite site;
  for (const std::string headers :
       {"", "Host: a\r\nHost: b\r\n", "Host: a\r\nContent-Length: 0\r\nContent-Length: 1\r\n",
        "Host: a\r\nContent-Length: 0\r\nTransfer-Encoding: chunked\r\n",
        "Host: a\r\nTransfer-Encoding: gzip\r\n", "Host: a\r\nContent-Length: -1\r\n", "Host : a\r\n"}) {
    EXPECT_EQ(site.raw("POST / HTTP/1.1\r\n" + headers + "\r\n").status, 400) << headers;
  }
  EXPECT_EQ(site.raw("\x16\x03\x01 hello\r\n\r\n").status, 400);
}

TEST(Http, EachLimitHolds) {
  const LocalSite site(echo_request, {.max_header = 256, .max_body = 8});
  const std::string head = "POST / HTTP/1.1\r\nHost: a\r\n";
  EXPECT_EQ(site.raw(head + "Content-Length: 8\r\n\r\n12345678").status, 200);
  EXPECT_EQ(site.raw(head + "Content-Length: 9\r\n\r\n").status, 413);
  EXPECT_EQ(site.raw(head + "Transfer-Encoding: chunked\r\n\r\n9\r\n123456789\r\n").status, 413);
  EXPECT_EQ(site.raw(head + "X: " + std::string(256, 'x') + "\r\n\r\n").status, 431);
  EXPECT_EQ(site.raw(head + "Transfer-Encoding: chunked\r\n\r\n1;" + std::string(300, 'x')).status, 431);
  EXPECT_EQ(LocalSite(echo_request, {.request_timeout = Millis(20)}).raw(head).status, 408);

  const LocalSite narrow(echo_request, {.max_connections = 1});
  const Stream first = narrow.dial();
  EXPECT_EQ(narrow.raw("").status, 429);
}

TEST(Http, AScreenAnswersBeforeTheBodyIsSent) {
  const LocalSite site(echo_request,
                       {.screen = [](const HttpRequest&) { return HttpResponse::error(401, "no"); }});
  EXPECT_EQ(site.raw("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\n").status, 401);
}

TEST(Http, AStreamArrivesUnbufferedAndABrokenOneIsAnError) {
  std::promise<void> received;
  const LocalSite site([&](const HttpRequest&, HttpResponder& responder) {
    (void)responder.begin(200, {});
    (void)responder.write("first");
    received.get_future().wait_for(http_patience);
    responder.abandon();
  });
  const auto reply = HttpClient().send({"GET", site.url}, {.data = [&](std::string_view bytes) {
                                         EXPECT_EQ(bytes, "first");
                                         received.set_value();
                                         return true;
                                       }});
  EXPECT_TRUE(contains(error_of(reply), "before the message was complete"));
}

TEST(Http, AHeaderCannotBreakOutOfItsLine) {
  const LocalSite site([](const HttpRequest&, HttpResponder& responder) {
    (void)responder.send({200, {{{"X", "a\r\nY: b"}}}, ""});
  });
  EXPECT_TRUE(contains(error_of(HttpClient().send({"GET", site.url, {{{"X", "a\r\nY: b"}}}})), "line break"));
  EXPECT_EQ(must(HttpClient().send({"GET", site.url})).status, 500);
}

TEST(Http, ASilentServerTimesOutAndThePathStaysSecret) {
  const Fd listener = must(listen_on({"127.0.0.1", 0}));
  const std::string url = "http://" + must(local_address(listener.get())).text() + "/hush";
  const auto reply = HttpClient({.timeout = Millis(20)}).send({"GET", url});
  ASSERT_FALSE(reply);
  EXPECT_EQ(reply.error().code, ETIMEDOUT);
  EXPECT_FALSE(reply.error().message.contains("hush"));
}

TEST(Http, AnotherThreadCanEndAnExchange) {
  const Fd silent = must(listen_on({"127.0.0.1", 0}));
  const HttpReceiver receiver{.socket = [](int socket) { shutdown(socket, SHUT_RDWR); }};
  const auto reply =
      HttpClient().send({"GET", "https://" + must(local_address(silent.get())).text()}, receiver);
  EXPECT_TRUE(contains(error_of(reply), "given up"));
}

TEST(Http, SendsTheTargetAndTheHeadersAsTheyWereGiven) {
  const LocalSite site([](const HttpRequest& request, HttpResponder& responder) {
    (void)responder.send({200, {{{"X-Seen", request.target}}}, must(request.headers.serialise())});
  });
  const HttpReply reply = must(HttpClient().send(
      {"POST", site.url + "/a/../%2e{1,2}", {{{"Host", "h"}, {"User-Agent", "u"}, {"X", ""}}}}));
  EXPECT_EQ(reply.headers.get("x-seen"), "/a/../%2e{1,2}");
  EXPECT_EQ(reply.body, "Host: h\r\nUser-Agent: u\r\nX: \r\nConnection: close\r\nContent-Length: 0\r\n");
}

TEST(Http, ErrorsNameTheCauseAndNoPassword) {
  const std::string closed = LocalSite().url;
  EXPECT_EQ(HttpClient().send({"GET", closed}).error().code, ECONNREFUSED);
  const HttpClient client({.variables = {{"http_proxy", "http://ann:hush@[broken"}}});
  const auto reply = client.send({"GET", "http://a.test"});
  EXPECT_TRUE(contains(error_of(reply), "proxy"));
  EXPECT_FALSE(contains(error_of(reply), "hush"));
  const LocalSite wordy([](const HttpRequest&, HttpResponder& responder) {
    (void)responder.send({200, {{{"X", std::string(max_reply_header, 'x')}}}, ""});
  });
  EXPECT_TRUE(contains(error_of(HttpClient().send({"GET", wordy.url})), "headers are longer"));
}

TEST(Http, TlsChecksTheAuthorityAndTheName) {
  const auto authority = must(CertificateAuthority::make("Test"));
  const LocalSite site(echo_request, {.tls = must(TlsContext::server(must(authority.issue({"a.test"}))))});
  HttpClientOptions options{.connect_to = {{"a.test:443", site.address}, {"b.test:443", site.address}}};
  EXPECT_TRUE(contains(error_of(HttpClient(options).send({"GET", "https://a.test"})), "not trusted"));
  options.trust.pem_texts = {authority.certificate_pem()};
  const std::string body(100000, 'x');
  EXPECT_TRUE(must(HttpClient(options).send({"PUT", "https://a.test", {}, body})).body == "PUT/" + body);
  EXPECT_TRUE(contains(error_of(HttpClient(options).send({"GET", "https://b.test"})), "not trusted"));
  EXPECT_TRUE(contains(error_of(HttpClient(options).send({"GET", site.url})), "not trusted"));
}

TEST(Http, UsesTheProxyThatTheVariablesName) {
  const LocalSite proxy([](const HttpRequest& request, HttpResponder& responder) {
    const std::string credential = request.headers.get("Proxy-Authorization").value_or("");
    (void)responder.send({request.method == "CONNECT" ? 407 : 200, {}, request.target + " " + credential});
  });
  const std::string address = "http://u:p@" + proxy.address.text();
  const HttpClient client({.variables = {{"http_proxy", address}, {"HTTPS_PROXY", address}}});
  EXPECT_EQ(must(client.send({"GET", "http://a.test/x"})).body, "http://a.test/x Basic dTpw");
  EXPECT_TRUE(contains(error_of(client.send({"GET", "https://a.test/x"})), "answered 407"));
  EXPECT_EQ(must(client.send({"GET", LocalSite().url})).body, "GET/");
}

TEST(Http, ReadsQueriesAndBearerTokens) {
  HttpRequest request{.target = "/p?a=x%2Fy+z&b&a=2", .headers = {{{"authorization", "BEARER t"}}}};
  EXPECT_EQ(request.query("a"), "x/y z");
  EXPECT_EQ(request.query("b"), "");
  EXPECT_EQ(request.query("c"), std::nullopt);
  EXPECT_EQ(request.headers.bearer_token(), "t");
  request.headers.fields.emplace_back("Authorization", "Bearer u");
  EXPECT_EQ(request.headers.bearer_token(), std::nullopt);
}

}  // namespace
}  // namespace cofferdam::net
