// The real process, with the test's own network namespace standing in for the sandbox's.
#include "broker/broker.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <mutex>

#include "base/json/document.hpp"
#include "base/library/library.hpp"
#include "base/os/process.hpp"
#include "broker/process/confinement.hpp"
#include "broker/process/process.hpp"
#include "broker/recheck.hpp"
#include "support/testing.hpp"

namespace cofferdam::broker {
namespace {

constexpr std::uint16_t routed_port = 8080;

std::vector<policy::Route> loopback_route(std::string_view keys) {
  const std::string toml =
      fmt::format("host = '127.0.0.1'\nscheme = 'http'\nport = {}\n{}", routed_port, keys);
  return {must(policy::parse_route(must(parse_toml(toml))))};
}

std::string read_soon(const Fd& socket) {
  return wait_readable(socket.get(), Millis(60000)) ? read_some(socket.get()).value_or("") : "(no answer)";
}

class LiveBroker : public testing::Test {
 protected:
  void start(std::string_view keys, int clock_speed = 1) {
    const net::HostPort upstream{"127.0.0.1", must(net::local_address(upstream_.get())).port()};
    broker_ = must(Broker::fork({.routes = loopback_route(keys),
                                 .connect_to = {{{"127.0.0.1", routed_port}, upstream}},
                                 .clock_speed = clock_speed}));
    must(broker_->attach({.open_socket = open_anywhere,
                          .record = [this](const auto& events) { return record(events); },
                          .failed = [](const Error&) {}}));
    must(broker_->set_stage(Stage::live));
  }

  Status replace_routes(const std::vector<policy::Route>& routes, Warrant warrant = Warrant::approval) {
    return broker_->replace_routes(routes, warrant, [] { return Status(); });
  }

  static Result<Fd> open_anywhere(int domain, int type, int protocol) {
    Fd made(socket(domain, type, protocol));
    const int on = 1;
    setsockopt(made.get(), IPPROTO_IP, IP_FREEBIND, &on, sizeof on);
    return made ? Result<Fd>(std::move(made)) : fail_errno("socket");
  }

  Status record(const std::vector<ledger::Event>& events) {
    const std::lock_guard lock(mutex_);
    for (const ledger::Event& event : events) kinds_ += event.kind() + ' ';
    return ledger_works_ ? Status() : fail("the disk is full");
  }

  static Fd send_bytes(std::string_view bytes) {
    Fd client = must(net::connect_to(net::HostPort{"127.0.0.1", routed_port}, Millis(60000)));
    must(write_all(client.get(), bytes));
    return client;
  }

  static Fd send_get(std::string_view path) {
    return send_bytes(fmt::format("GET {} HTTP/1.1\r\nHost: 127.0.0.1:{}\r\n\r\n", path, routed_port));
  }

  /// Takes the next request upstream. The default response does not end.
  Fd answer_upstream(std::string_view response = "HTTP/1.1 200 OK\r\n\r\n") {
    EXPECT_TRUE(wait_readable(upstream_.get(), Millis(60000)));
    Fd served(accept(upstream_.get(), nullptr, nullptr));
    read_soon(served);
    must(write_all(served.get(), response));
    return served;
  }

  Fd upstream_ = must(net::listen_on({"127.0.0.1", 0}));
  std::mutex mutex_;
  std::string kinds_;
  bool ledger_works_ = true;
  std::unique_ptr<Broker> broker_;
};

TEST_F(LiveBroker, NewRoutesHoldAtOnceAndResetNoCount) {
  start("allow = ['GET /a']\nmax_requests = 2");
  const Fd first = send_get("/a");
  const Fd first_served = answer_upstream();
  EXPECT_TRUE(contains(read_soon(first), "200 OK"));
  EXPECT_TRUE(contains(read_soon(send_get("/b")), "not_allowed"));

  must(replace_routes(loopback_route("allow = ['GET /b']\nmax_requests = 2")));
  EXPECT_EQ(read_soon(first), "");
  const Fd second = send_get("/b");
  const Fd second_served = answer_upstream();
  EXPECT_TRUE(contains(read_soon(second), "200 OK"));
  EXPECT_TRUE(contains(read_soon(send_get("/b")), "limit_requests"));

  must(replace_routes({}));
  EXPECT_TRUE(contains(read_soon(send_get("/b")), "no_route"));
  EXPECT_TRUE(contains(error_of(replace_routes({must(policy::parse_route(json(R"({"host": "a.test"})")))})),
                       "no HTTPS route"));
}

TEST_F(LiveBroker, AFaultyProofGrantsNothingUntilSomebodyApproves) {
  start("allow = ['GET /a']");
  const auto wider = loopback_route("allow = ['GET /*']");
  for (int round = 0; round < 2; ++round) {
    must(replace_routes(wider, Warrant::proof));
    EXPECT_TRUE(contains(read_soon(send_get("/b")), "last approved routes"));
  }
  const Fd first = send_get("/a");
  const Fd first_served = answer_upstream();
  EXPECT_TRUE(contains(read_soon(first), "200 OK"));

  must(replace_routes(wider, Warrant::approval));
  const Fd second = send_get("/b");
  const Fd second_served = answer_upstream();
  EXPECT_TRUE(contains(read_soon(second), "200 OK"));
}

TEST_F(LiveBroker, ARehearsalReachesOnlyTheSinkAndUsesNothingUp) {
  start("allow = ['GET /a']\nmax_requests = 1");
  must(broker_->set_stage(Stage::rehearsal));
  for (int round = 0; round < 2; ++round) EXPECT_TRUE(contains(read_soon(send_get("/a")), "cofferdam-sink"));
  must(broker_->set_stage(Stage::live));
  EXPECT_FALSE(wait_readable(upstream_.get(), Millis(0)));
  EXPECT_TRUE(contains(kinds_, "sink"));
  EXPECT_FALSE(contains(kinds_, "taint"));
  const Fd client = send_get("/a");
  const Fd served = answer_upstream();
  EXPECT_TRUE(contains(read_soon(client), "200 OK"));
}

TEST_F(LiveBroker, AnUntrustedResponseIsNotDeliveredUnlessItsTaintIsRecorded) {
  ledger_works_ = false;
  start("allow = ['GET /a']");
  const Fd client = send_get("/a");
  const Fd served = answer_upstream();
  EXPECT_EQ(read_soon(client), "");
  EXPECT_TRUE(contains(error_of(broker_->settle()), "broker"));
}

class BrokerTimeLimits : public LiveBroker {
 protected:
  void SetUp() override {
    start("allow = ['GET /a']\nrules = [{request = 'POST /a', body = {required = ['n']}}]", speed);
    began_ = std::chrono::steady_clock::now();
  }

  /// What arrives next, which must not be before `limit` has passed on the broker's clock.
  [[nodiscard]] std::string read_after(std::chrono::seconds limit, const Fd& socket) const {
    std::string text = read_soon(socket);
    EXPECT_GE((std::chrono::steady_clock::now() - began_) * speed, limit);
    return text;
  }

 private:
  static constexpr int speed = 40;
  std::chrono::steady_clock::time_point began_;
};

TEST_F(BrokerTimeLimits, ASilentClientIsDropped) {
  EXPECT_EQ(read_after(std::chrono::seconds(30), send_bytes("")), "");
}

TEST_F(BrokerTimeLimits, AnUnfinishedHeadIsRefused) {
  EXPECT_TRUE(
      contains(read_after(std::chrono::seconds(30), send_bytes("GET /a HTTP/1.1\r\nHo")), "too_slow"));
}

TEST_F(BrokerTimeLimits, AnUnfinishedJudgedBodyIsRefusedAndNothingIsSent) {
  const Fd client =
      send_bytes(fmt::format("POST /a HTTP/1.1\r\nHost: 127.0.0.1:{}\r\nContent-Type: "
                             "application/json\r\nContent-Length: 8\r\n\r\n{{",
                             routed_port));
  EXPECT_TRUE(contains(read_after(std::chrono::seconds(60), client), "too_slow"));
  EXPECT_FALSE(wait_readable(upstream_.get(), Millis(0)));
}

TEST_F(BrokerTimeLimits, AnUpstreamThatDoesNotAnswerIsGivenUp) {
  // With its queue full, a listener ignores further connections.
  ASSERT_EQ(listen(upstream_.get(), 0), 0);
  const Fd queued = must(net::connect_to(must(net::local_address(upstream_.get())), Millis(60000)));
  EXPECT_TRUE(contains(read_after(std::chrono::seconds(20), send_get("/a")), "upstream_timeout"));
}

TEST_F(BrokerTimeLimits, IdleConnectionsAreClosedOnBothSides) {
  const Fd client = send_get("/a");
  const Fd served = answer_upstream("HTTP/1.1 204 No Content\r\n\r\n");
  EXPECT_TRUE(contains(read_soon(client), "204"));
  EXPECT_EQ(read_after(std::chrono::seconds(30), served), "");
  EXPECT_EQ(read_after(std::chrono::minutes(5), client), "");
}

TEST(BrokerConfinement, LeavesNoWayToRunWriteOrRead) {
  const Scratch scratch;
  const std::string file = scratch.write("file", "text");
  const pid_t pid = fork();
  if (pid == 0) {
    if (!confine_broker()) _exit(1);
    if (Fd(open(file.c_str(), O_RDONLY)) || Fd(open(file.c_str(), O_WRONLY)) || unlink(file.c_str()) == 0)
      _exit(2);
    if (fork() >= 0 || kill(getpid(), 0) == 0 || prctl(PR_SET_DUMPABLE, 1) == 0) _exit(3);
    if (Fd(socket(AF_INET, SOCK_DGRAM, 0)) || !Fd(socket(AF_INET, SOCK_STREAM, 0))) _exit(4);
    if (mmap(nullptr, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) _exit(5);
    execl("/bin/false", "false", nullptr);
    _exit(0);
  }
  EXPECT_EQ(must(Child::adopt(pid)).wait().describe(), "exited with 0");
}

TEST(BrokerConfinement, AnIdleBrokerMapsOnlyTheSystemsLibrariesAndOnlyUntilItHasARoute) {
  const Scratch scratch;
  const std::string file = scratch.write("file", "text");
  const std::string library = library_paths().back() + "/libc.so.6";
  const pid_t pid = fork();
  if (pid == 0) {
    if (!confine_idle_broker()) _exit(1);
    const Fd code(open(library.c_str(), O_RDONLY));
    const auto maps = [&](int rights, int flags) {
      return mmap(nullptr, 1, rights, MAP_PRIVATE | flags, code.get(), 0) != MAP_FAILED;
    };
    if (!maps(PROT_READ | PROT_EXEC, 0) || Fd(open(file.c_str(), O_RDONLY))) _exit(2);
    if (maps(PROT_WRITE | PROT_EXEC, 0) || maps(PROT_EXEC, MAP_ANONYMOUS)) _exit(3);
    if (!confine_broker()) _exit(4);
    _exit(maps(PROT_READ | PROT_EXEC, 0) || Fd(open(library.c_str(), O_RDONLY)) ? 5 : 0);
  }
  EXPECT_EQ(must(Child::adopt(pid)).wait().describe(), "exited with 0");
}

TEST(BrokerProcess, AnUnknownOrMalformedOrderIsAnError) {
  auto [control, its_control] = must(Channel::make_pair());
  auto [reports, its_reports] = must(Channel::make_pair());
  const pid_t pid = fork();
  if (pid == 0) run_broker({}, its_control, its_reports);
  const Child child = must(Child::adopt(pid));
  must(control.receive_reply());
  for (const auto& [order, cause] : {std::pair(R"({"verb": "tiant"})", "is not one of"),
                                     {R"({"verb": "settle", "stage": "over"})", "`stage`"},
                                     {R"({"verb": "join"})", "two sockets"}}) {
    must(control.send(json(order)));
    EXPECT_TRUE(contains(error_of(control.receive_reply()), cause));
  }
}

TEST(BrokerRecheck, RefusesWhatTheBrokerCouldNotHonestlySay) {
  const Recheck recheck(
      {.routes = {must(policy::parse_route(json(R"({"host": "*.a.test", "secret": "s"})")))}});
  const auto takes = [&](std::string_view kind, std::string_view fields) {
    Json content =
        json(R"({"method": "GET", "scheme": "https", "path": "/", "port": 443, "name": "", "type": ""})");
    for (const Json more = json(fields); const auto& [key, value] : more.members()) content.set(key, value);
    return recheck.events({{{std::string(kind), content}}}).has_value();
  };
  EXPECT_TRUE(takes("request", R"({"decision": "allow", "host": "x.a.test", "secret": "s"})"));
  EXPECT_TRUE(takes("request", R"({"decision": "deny", "host": "evil.test"})"));
  EXPECT_TRUE(takes("dns", R"({"decision": "deny"})"));
  EXPECT_FALSE(takes("request", R"({"decision": "allow", "host": "evil.test", "secret": "s"})"));
  EXPECT_FALSE(takes("request", R"({"decision": "allow", "host": "x.a.test", "secret": "other"})"));
  EXPECT_FALSE(takes("request", R"({"decision": "maybe", "host": "x.a.test"})"));
  EXPECT_FALSE(takes("request", R"({"decision": "deny", "host": "x.a.test", "folded": true})"));
  EXPECT_FALSE(takes("approval.answered", R"({"id": "1", "approved": true, "by": "user"})"));
  EXPECT_FALSE(takes("dns", R"({"decision": "deny", "kind": "gate"})"));
  EXPECT_TRUE(recheck.lookup("x.a.test"));
  EXPECT_FALSE(recheck.lookup("evil.test"));
}

TEST(BrokerAddresses, StayTheSameWhenRoutesChange) {
  const auto routes =
      must(policy::parse_routes(json(R"([{"host": "*.a.test", "port": 8443}, {"host": "x.a.test"}])")));
  AddressPlan plan;
  const std::vector<Listener> before = plan.listeners_for(routes);
  ASSERT_EQ(before.size(), 3U);
  EXPECT_EQ(before[1], (Listener{"x.a.test", policy::Scheme::https, "198.18.0.3", 8443}));
  EXPECT_EQ(plan.listeners_for({routes[1]}), std::vector{before[2]});
}

}  // namespace
}  // namespace cofferdam::broker
