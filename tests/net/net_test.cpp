#include "net/sockets.hpp"

#include "support/testing.hpp"

namespace cofferdam::net {
namespace {

TEST(HostPort, ReadsNamesAndBothFamilies) {
  EXPECT_EQ(must(HostPort::parse("Example.TEST:80")), (HostPort{"example.test", 80}));
  EXPECT_EQ(must(HostPort::parse("[::1]:65535")).text(), "[::1]:65535");
  EXPECT_EQ(must(HostPort::parse("10.0.0.1", 443)).port, 443);
}

TEST(HostPort, RefusesWhatIsNoAddress) {
  for (const char* text :
       {"", ":80", "a", "a:", "a:65536", "a:-1", "a:+1", "::1:80", "[::1", "[a]:1", "a b:1"}) {
    EXPECT_TRUE(contains(error_of(HostPort::parse(text)), "HOST:PORT")) << text;
  }
}

TEST(Url, SplitsIntoItsParts) {
  const Url url = must(Url::parse("HTTPS://A.test:443?x=1#part"));
  EXPECT_EQ(url.text(), "https://a.test/?x=1");
  EXPECT_EQ(must(Url::parse("http://[::1]:81/a")).authority(), "[::1]:81");
}

TEST(Url, RefusesWithoutRepeatingTheText) {
  for (const char* text :
       {"ftp://a/hush", "http://u:hush@a/", "http://a/hush\r\nX: y", "http:///hush", "hush"}) {
    const auto url = Url::parse(text);
    ASSERT_FALSE(url) << text;
    EXPECT_FALSE(url.error().message.contains("hush"));
  }
}

TEST(Net, KnowsLoopbackWithoutLookingUp) {
  for (const char* host : {"localhost", "127.9.9.9", "::1", "::ffff:127.0.0.1"})
    EXPECT_TRUE(is_loopback_host(host));
  for (const char* host : {"0.0.0.0", "::", "localhost.evil.test", "127.0.0.1.evil.test", "128.0.0.1"}) {
    EXPECT_FALSE(is_loopback_host(host)) << host;
  }
}

TEST(Net, ConnectsToAListenerAndReportsAClosedOne) {
  Fd listener = must(listen_on({"127.0.0.1", 0}));
  const SocketAddress address = must(local_address(listener.get()));
  const Fd connection = must(connect_to(HostPort{"localhost", address.port()}, Millis(30000)));
  EXPECT_EQ(must(peer_address(connection.get())).text(), address.text());
  listener.reset();
  EXPECT_EQ(connect_to(address, Millis(30000)).error().code, ECONNREFUSED);
}

}  // namespace
}  // namespace cofferdam::net
