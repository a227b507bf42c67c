#include "alerts/dispatcher.hpp"

#include <atomic>

#include "alerts/message.hpp"
#include "base/text/text.hpp"
#include "ledger/events/alert.hpp"
#include "ledger/store/ledger.hpp"
#include "net/sockets.hpp"
#include "support/testing.hpp"

namespace cofferdam::alerts {
namespace {

constexpr Millis dispatch_patience{60000};

class DispatcherTest : public testing::Test {
 protected:
  DispatcherTest() { scratch.host.variables["PATH"] = "/usr/bin:/bin"; }

  /// A contact that appends what it gets to the file `name`, after running `first` in the project.
  Contact shell_contact(const std::string& name, const std::string& first = "true") {
    const std::string script = fmt::format("cd {} && {} && cat >> {}", scratch.host.directory, first, name);
    return {.name = name, .medium = Medium::command, .command = {"sh", "-c", script}};
  }

  std::size_t received(const std::string& name) {
    return split(read_file(scratch.path(name)).value_or(""), '\n').size() - 1;
  }

  Dispatcher make_dispatcher() {
    return {scratch.host, [this](const Alert&, const events::Entry& entry) {
              if (entry.is<events::AlertFailed>()) ++failures_recorded;
            }};
  }

  static Alert real_alert(const std::vector<Contact>& contacts) {
    return Alert::make("run", "canary", "It was read.", Json::object(), contacts);
  }

  Scratch scratch;
  Queue queue{scratch.host.state};
  std::atomic<int> failures_recorded = 0;
};

TEST_F(DispatcherTest, TriesAgainUntilItArrives) {
  const Alert alert = real_alert({shell_contact("a", "echo >> tries && [ $(wc -l < tries) = 3 ]")});
  Dispatcher dispatcher = make_dispatcher();
  must(dispatcher.raise(alert));
  EXPECT_TRUE(dispatcher.close(dispatch_patience).empty());
  EXPECT_EQ(received("a"), 1U);
  EXPECT_EQ(must(queue.find(alert.id)).deliveries[0].attempts, 3);
  EXPECT_EQ(failures_recorded, 1);
  EXPECT_TRUE(must(queue.pending()).empty());
}

TEST_F(DispatcherTest, ThePauseStopsDoublingAtItsLimit) {
  // With no limit, eleven pauses would take almost seven minutes.
  const Alert alert = real_alert({shell_contact("a", "echo >> tries && [ $(wc -l < tries) = 12 ]")});
  Dispatcher dispatcher(scratch.host, [](const Alert&, const events::Entry&) {}, "", Millis(1));
  must(dispatcher.raise(alert));
  EXPECT_TRUE(dispatcher.close(dispatch_patience).empty());
  EXPECT_EQ(must(queue.find(alert.id)).deliveries[0].attempts, 12);
}

TEST_F(DispatcherTest, AnAttemptThatGetsNoAnswerInTimeFails) {
  const auto attempt = [&](const Contact& contact) {
    const Deadline usual(attempt_timeout);
    const Status sent = send(real_alert({contact}), contact, scratch.host, Millis(100)).status;
    EXPECT_FALSE(usual.passed());
    return error_of(sent);
  };
  EXPECT_TRUE(contains(attempt(shell_contact("a", "sleep 30")), "did not finish within"));
  const Fd silent = must(net::listen_on({"127.0.0.1", 0}));
  EXPECT_TRUE(contains(attempt({.url = "http://" + must(net::local_address(silent.get())).text()}),
                       "did not answer in time"));
}

TEST_F(DispatcherTest, ALaterProcessDeliversOnlyWhatIsOwed) {
  const Alert alert = real_alert({shell_contact("a"), shell_contact("b", "test -e up")});
  Dispatcher first = make_dispatcher();
  must(first.raise(alert));
  EXPECT_TRUE(
      contains(first.close(Millis(0)).at(0).describe_failures(), "b (command): the command exited with 1"));

  scratch.write("up", "");
  Dispatcher second = make_dispatcher();
  must(second.resume());
  EXPECT_TRUE(second.close(dispatch_patience).empty());
  EXPECT_EQ(received("a"), 1U);
  EXPECT_EQ(received("b"), 1U);
}

TEST_F(DispatcherTest, AContactThatHangsDelaysNoOther) {
  Dispatcher dispatcher = make_dispatcher();
  const Alert alert =
      real_alert({shell_contact("slow", "until [ -s fast ]; do sleep 0.02; done"), shell_contact("fast")});
  must(dispatcher.raise(alert));
  EXPECT_TRUE(dispatcher.close(dispatch_patience).empty());
  EXPECT_EQ(must(queue.find(alert.id)).deliveries[0].attempts, 1);
}

TEST_F(DispatcherTest, LeavesADeliveryToWhoeverHasClaimedIt) {
  const Alert alert = real_alert({shell_contact("a")});
  must(queue.add(alert));
  const Fd rival = must(queue.claim(alert.id, 0));
  Dispatcher dispatcher = make_dispatcher();
  must(dispatcher.resume());
  dispatcher.close(dispatch_patience);
  EXPECT_EQ(received("a"), 0U);
  EXPECT_EQ(must(queue.pending()).size(), 1U);
}

TEST_F(DispatcherTest, SendsEvenWhenTheQueueIsBroken) {
  scratch.host.state = scratch.write("not-a-folder", "");
  Dispatcher dispatcher = make_dispatcher();
  EXPECT_FALSE(dispatcher.rehearse(real_alert({})));
  EXPECT_FALSE(dispatcher.raise(real_alert({shell_contact("a")})));
  dispatcher.close(dispatch_patience);
  EXPECT_EQ(received("a"), 1U);
}

TEST_F(DispatcherTest, AFailedTestIsNotSentLater) {
  const Alert alert =
      must(make_dispatcher().test(make_test_alert("", "why not", {shell_contact("a", "false")})));
  EXPECT_FALSE(alert.is_delivered());
  EXPECT_EQ(alert.deliveries[0].attempts, Dispatcher::test_attempts);
  EXPECT_TRUE(must(queue.pending()).empty());
}

TEST_F(DispatcherTest, TheFirstAcknowledgementStands) {
  const Alert alert = real_alert({shell_contact("a")});
  must(queue.add(alert));
  EXPECT_FALSE(must(await_acknowledgement(queue, alert.id, Millis(0))));
  must(queue.acknowledge(alert.id.substr(0, 4), {"ana"}));
  EXPECT_EQ(must(queue.acknowledge(alert.id, {"ben"})).acknowledged_by, "ana");
  EXPECT_TRUE(must(await_acknowledgement(queue, alert.id, Millis(0))));
  EXPECT_EQ(must(must(ledger::Ledger::open(scratch.host.state)).read({.kind = "alert.acknowledged"})).size(),
            1U);
  for (const char* id : {"", "../x", "zz"})
    EXPECT_TRUE(contains(error_of(queue.acknowledge(id, {"ana"})), "no alert"));
}

TEST_F(DispatcherTest, OpensVersionOneAndRefusesANewerOne) {
  const std::string text = must(read_file("tests/fixtures/alert-v1.json"));
  const std::string path = scratch.host.state + "/alerts/0123456789ab.json";
  scratch.write(path, text);
  const Alert alert = must(queue.list()).at(0);
  EXPECT_EQ(alert.deliveries.at(0).contact.url, "env:SLACK_URL");
  EXPECT_FALSE(alert.to_json().dump().contains("SLACK_URL"));
  scratch.write(path, replace_all(text, "\"version\": 1", "\"version\": 2"));
  EXPECT_TRUE(contains(error_of(queue.list()), "newer Cofferdam"));
}

TEST_F(DispatcherTest, TheAgentsTextIsNoMentionInSlack) {
  const Contact contact{.name = "team", .medium = Medium::slack, .url = "https://hooks.test/a"};
  const Alert alert =
      Alert::make("run", "signals", "<!channel> <https://x.test|click>\x1b[2J", {}, {contact});
  const std::string text = must(compose(alert, contact, scratch.host)).body["text"].text();
  EXPECT_TRUE(contains(text, "&lt;!channel&gt;"));
  EXPECT_EQ(text.find_first_of("<\x1b"), std::string::npos);
}

TEST_F(DispatcherTest, ARehearsalNoticesWhatCouldNotBeSent) {
  const auto rehearse = [&](const Contact& contact) {
    return error_of(make_dispatcher().rehearse(real_alert({contact})));
  };
  EXPECT_TRUE(contains(rehearse({.url = "env:HOOK"}), "HOOK is not set"));
  EXPECT_TRUE(contains(rehearse({.medium = Medium::command, .command = {"no-such-pager"}}), "cannot find"));
  scratch.host.variables["HOOK"] = "hooks.test/the-secret-path";
  EXPECT_TRUE(contains(rehearse({.url = "env:HOOK"}), "not an http"));
  EXPECT_FALSE(rehearse({.url = "env:HOOK"}).contains("secret-path"));
}

}  // namespace
}  // namespace cofferdam::alerts
