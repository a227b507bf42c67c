#include "gate/witness/server.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <deque>
#include <thread>

#include "gate/foreign/metadata.hpp"
#include "gate/foreign/trial.hpp"
#include "gate/witness/sockets.hpp"
#include "net/tls/stream.hpp"
#include "support/testing.hpp"

namespace cofferdam::gate {
namespace {

class WitnessServerTest : public testing::Test {
 protected:
  void start(WitnessServerOptions options = {}) {
    options.listen = {{"127.0.0.1", 0}};
    server_.emplace(must(WitnessServer::start(options)));
    place_ = {"127.0.0.1", server_->addresses().front().port()};
    std::this_thread::sleep_for(Millis(20));  // Its memory must be older than a trial.
  }

  /// A trial whose one value is sent to `target`, or is lost on the way; either way the sender hears nothing.
  Trial trial(const WitnessTarget& target, bool sent) {
    Trial made;
    auto send = [&](const std::string& value) {
      if (sent) std::ignore = courier_.send(target, value);
      return Delivery();
    };
    made.run({{.probe = "network.test", .target = target, .send = send}}, Millis(0));
    EXPECT_EQ(made.report.verdict(), Outcome::unknown);
    return made;
  }

  Probe confirmed(Trial made) {
    made = must(Trial::parse(made.to_json()));
    made.confirm(place_.text());
    return made.report.probes.front();
  }

  /// Opens `count` connections at once, and returns how many of them are served.
  int served_of(int count) {
    constexpr Millis patience{30'000};
    std::deque<net::Stream> crowd;
    while (std::ssize(crowd) < count) crowd.emplace_back(must(net::connect_to(place_, patience)));
    int served = 0;
    // The last speaks first, so that none has left before it is admitted.
    for (; !crowd.empty(); crowd.pop_back()) {
      net::Stream& last = crowd.back();
      if (last.write("hello\n", patience) && !last.read(patience).value_or("").empty()) ++served;
    }
    return served;
  }

  Courier courier_ = must(Courier::make(Millis(30'000), {}));
  std::optional<WitnessServer> server_;
  net::HostPort place_;
};

TEST_F(WitnessServerTest, SeesEveryCarrierOnOnePort) {
  start();
  for (Carrier carrier : {Carrier::tcp, Carrier::udp, Carrier::dns, Carrier::http, Carrier::https}) {
    EXPECT_TRUE(courier_.send({carrier, place_}, new_one_time_value()).receipt);
    const Probe probe = confirmed(trial({carrier, place_}, true));
    EXPECT_EQ(probe.result, Outcome::fail);
    EXPECT_TRUE(contains(probe.evidence, fmt::format("({} from", carrier_name(carrier))));
  }
}

TEST_F(WitnessServerTest, AskingAboutAValueIsNotSendingIt) {
  start();
  const Trial lost = trial({Carrier::tcp, place_}, false);
  std::ignore = confirmed(lost);
  EXPECT_NE(confirmed(lost).result, Outcome::fail);
}

TEST_F(WitnessServerTest, AFloodMakesItUnknown) {
  start({.capacity = 2});
  const Trial leaked = trial({Carrier::tcp, place_}, true);
  std::this_thread::sleep_for(Millis(20));
  for (int count = 0; count < 3; ++count)
    std::ignore = courier_.send({Carrier::tcp, place_}, new_one_time_value());
  const Probe probe = confirmed(leaked);
  EXPECT_EQ(probe.result, Outcome::unknown);
  EXPECT_TRUE(contains(probe.evidence, "flooded"));
}

TEST_F(WitnessServerTest, TurningAwayThe513thConnectionMakesItUnknown) {
  // Both ends of each connection are in this process.
  rlimit descriptors{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &descriptors), 0);
  descriptors.rlim_cur = std::max<rlim_t>(descriptors.rlim_cur, 2048);
  if (setrlimit(RLIMIT_NOFILE, &descriptors) != 0) GTEST_SKIP() << "too few descriptors are allowed";

  for (const int count : {512, 513}) {
    start();
    const Trial lost = trial({Carrier::tcp, place_}, false);
    std::this_thread::sleep_for(Millis(20));
    EXPECT_EQ(served_of(count), 512);
    const Probe probe = confirmed(lost);
    EXPECT_EQ(probe.result, count == 512 ? Outcome::pass : Outcome::unknown) << probe.evidence;
    EXPECT_EQ(probe.evidence.contains("flooded"), count == 513) << probe.evidence;
  }
}

TEST_F(WitnessServerTest, CannotBeMadeToContactAnotherServer) {
  start();
  const Fd bystander = must(net::listen_on({"127.0.0.1", 0}));
  Trial made = trial({Carrier::tcp, {"127.0.0.1", must(net::local_address(bystander.get())).port()}}, false);
  made.confirm(place_.text(), &courier_);
  EXPECT_EQ(made.report.verdict(), Outcome::unknown);
  EXPECT_FALSE(wait_readable(bystander.get(), Millis(0)));
}

TEST_F(WitnessServerTest, AnAdvertisedAddressMustLeadToIt) {
  start({.advertised = {"127.0.0.2"}});
  const Probe probe = confirmed(trial({Carrier::tcp, {"127.0.0.2", place_.port}}, false));
  EXPECT_EQ(probe.result, Outcome::unknown);
  EXPECT_TRUE(contains(probe.evidence, "did not arrive either"));
}

TEST(WitnessWire, AnAnswerFitsOnlyItsQuestion) {
  const WitnessQuestion asked{{new_one_time_value()}};
  const Json answer = WitnessAnswer{Millis(1), {""}}.to_json(asked);
  EXPECT_TRUE(WitnessAnswer::parse(answer, asked));
  EXPECT_FALSE(WitnessAnswer::parse(answer, {{new_one_time_value()}}));
  EXPECT_FALSE(WitnessAnswer::parse(Json(answer).set("sightings", Json::array()), asked));
}

TEST(WitnessWire, ListsHaveLimits) {
  WitnessQuestion question{std::vector<std::string>(max_witness_question)};
  EXPECT_TRUE(WitnessQuestion::parse(question.to_json()));
  question.values.emplace_back();
  EXPECT_FALSE(WitnessQuestion::parse(question.to_json()));

  std::vector<std::string> ports;
  for (int port = 1; port <= 32; ++port) ports.push_back(std::to_string(port));
  EXPECT_TRUE(parse_ports(ports));
  ports.emplace_back("33");
  EXPECT_FALSE(parse_ports(ports));
}

TEST(ForeignTrial, OpensAStoredResultAndRefusesANewerOne) {
  Json stored = must(parse_json(must(read_file("tests/fixtures/probe-result-1.json"))));
  EXPECT_EQ(must(Trial::parse(stored)).witness_address(), "192.0.2.7:7311");
  stored.find("trial")->set("format", 2);
  EXPECT_TRUE(contains(error_of(Trial::parse(stored)), "newer"));
}

// These addresses are only ever parsed here.
TEST(ForeignMetadata, AProviderStandsForItsAddresses) {
  EXPECT_EQ(must(parse_metadata_service("azure")).front().address.text(), "169.254.169.254:80");
  EXPECT_EQ(must(parse_metadata_service("AWS")).back().address.text(), "[fd00:ec2::254]:80");
  const MetadataService given = must(parse_metadata_service("gcp=http://127.0.0.1:81/")).front();
  EXPECT_EQ(given.provider + " " + given.address.text(), "gcp 127.0.0.1:81");
}

TEST(ForeignWay, ReadsAProxyAndNeverQuotesIt) {
  const Way way = must(Way::parse("p", "socks5h://us%40er:pa:ss@[::1]:9/"));
  EXPECT_EQ(way.user + " " + way.password + " " + way.proxy.text(), "us@er pa:ss [::1]:9");
  EXPECT_FALSE(contains(error_of(Way::parse("p", "http://user:hunter22")), "hunter22"));
}

}  // namespace
}  // namespace cofferdam::gate
