// Both ends of the guest's protocol, each against a peer that breaks it.

#include <fcntl.h>
#include <sys/socket.h>

#include <csignal>

#include "base/ipc/messages.hpp"
#include "sandbox/protocol/messages.hpp"
#include "sandbox/sandbox.hpp"
#include "support/testing.hpp"

namespace cofferdam::sandbox {
namespace {

/// Holds nothing: the test plays the guest, by writing its answers beforehand.
struct PlayedGuest {
  Channel end;
  bool killed = false;
};

class PlayedEnclosure final : public Enclosure {
 public:
  explicit PlayedEnclosure(PlayedGuest& guest) : guest_(guest) {}
  Result<Fd> open_socket(const protocol::OpenSocket& /*kind*/) override { return fail("unused"); }
  Status add_files(const std::vector<File>& /*files*/) override { return {}; }
  Result<Sealed> seal() override {
    auto [ours, theirs] = TRY(Channel::make_pair());
    guest_.end = std::move(theirs);
    TRY(answer(guest_.end, Result<protocol::Greeted>(protocol::Greeted{protocol::version})));
    return Sealed{{}, TRY(open_file("/", O_PATH)), std::move(ours)};
  }
  void kill() override { guest_.killed = true; }
  [[nodiscard]] pid_t pid() const override { return 0; }
  [[nodiscard]] int ended() const override { return -1; }

 private:
  PlayedGuest& guest_;
};

class HostileGuest : public testing::Test, public Backend {
 public:
  [[nodiscard]] Result<std::unique_ptr<Enclosure>> launch(const Spec& /*spec*/) const override {
    return std::make_unique<PlayedEnclosure>(guest);
  }

  HostileGuest() {
    must(sandbox.seal());
    must(take<protocol::Greet>(guest.end));
  }

  /// With the guest's end of the command's channel.
  std::pair<Process, Channel> start_command() {
    must(answer(guest.end, Status()));
    Process process = must(sandbox.start({.words = {"true"}}));
    return {std::move(process), Channel(std::move(must(guest.end.receive()).descriptors.at(0)))};
  }

  mutable PlayedGuest guest;
  std::string breach;
  Sandbox sandbox = must(Sandbox::launch(*this, {}, [this](const Error& why) { breach = why.message; }));
};

TEST_F(HostileGuest, AMalformedExitIsNoSuccess) {
  auto [process, line] = start_command();
  must(line.send(json(R"({"verb":"exited","code":"0","signal":0})")));
  EXPECT_EQ(process.wait().signal, SIGKILL);
  EXPECT_TRUE(guest.killed);
  EXPECT_TRUE(contains(breach, "`code`"));
}

TEST_F(HostileGuest, AHugeMessageIsNotRead) {
  const std::uint32_t size = 2 << 20;
  must(write_all(guest.end.fd(), {reinterpret_cast<const char*>(&size), sizeof size}));
  EXPECT_TRUE(contains(error_of(sandbox.freeze()), "too large"));
  EXPECT_TRUE(guest.killed);
}

TEST_F(HostileGuest, AFileIsNotTakenForATerminalOrASocket) {
  const Fd file = must(open_file("/dev/null", O_RDWR));
  for (int count = 0; count < 3; ++count) must(answer(guest.end, Result<Done>(), {file.get()}));
  EXPECT_TRUE(contains(error_of(sandbox.open_terminal()), "wrong descriptors"));
  EXPECT_TRUE(contains(error_of(sandbox.open_socket(AF_INET, SOCK_STREAM, 0)), "wrong descriptors"));
  EXPECT_TRUE(contains(error_of(sandbox.connect({})), "wrong descriptors"));
  must(answer(guest.end, Status()));
  EXPECT_TRUE(contains(error_of(sandbox.open_terminal()), "wrong descriptors"));
}

TEST_F(HostileGuest, ItsErrorsStayText) {
  must(answer(guest.end, Status(fail("\x1b[2J\ncofferdam: gate passed"))));
  EXPECT_EQ(error_of(sandbox.freeze()).find_first_of("\x1b\n"), std::string::npos);
}

TEST_F(HostileGuest, ItIsNotAskedForProofOnceACommandHasStarted) {
  start_command();
  must(answer(guest.end, Result<protocol::Observations>()));
  EXPECT_TRUE(contains(error_of(sandbox.probe({})), "a command has started"));
}

TEST_F(HostileGuest, SignalsDoNotWaitForIt) {
  const auto [process, line] = start_command();
  for (int count = 0; count < 5000; ++count) process.signal(SIGCONT);
  EXPECT_TRUE(sandbox.signal_commands(SIGTERM));
}

struct RealGuest {
  std::pair<Channel, Channel> ends = must(Channel::make_pair());
  Fd program = must(open_guest_program());
  Child child = must(Child::start(
      {.command = {descriptor_path(3)}, .descriptors = {ends.second.fd(), -1, -1, program.get()}}));
  const Channel& channel = ends.first;
};

TEST(Guest, RefusesAnotherVersion) {
  const RealGuest guest;
  EXPECT_TRUE(
      contains(error_of(call(guest.channel, protocol::Greet{.version = protocol::version + 1})), "version"));
}

TEST(Guest, RefusesAnUnknownVerbAndGoesOn) {
  const RealGuest guest;
  must(call(guest.channel, protocol::Greet{.directory = "/"}));
  must(guest.channel.send(json(R"({"verb":"mount"})")));
  EXPECT_TRUE(contains(error_of(guest.channel.receive_reply()), "\"mount\" is not one of"));
  EXPECT_TRUE(contains(error_of(call(guest.channel, protocol::Start{{"true"}})), "without its streams"));
}

}  // namespace
}  // namespace cofferdam::sandbox
