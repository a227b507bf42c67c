// The lines are all that a guest says. A breach of the protocol ends the sandbox, no descriptor of the wrong
// kind is taken, and no text comes out that could drive a terminal.

#include <fcntl.h>
#include <sys/socket.h>

#include "sandbox/protocol/messages.hpp"
#include "sandbox/sandbox.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {
namespace {

class ScriptedEnclosure final : public sandbox::Enclosure {
 public:
  ScriptedEnclosure(int guest, int& kills) : guest_(guest), kills_(kills) {}

  Result<Fd> open_socket(const sandbox::protocol::OpenSocket& /*kind*/) override {
    return fail("no network");
  }
  Status add_files(const std::vector<sandbox::File>& /*files*/) override { return {}; }
  Result<sandbox::Sealed> seal() override {
    return sandbox::Sealed{.root = must(make_pipe()).read, .guest = Channel(must(duplicate(guest_)))};
  }
  void kill() override { ++kills_; }
  [[nodiscard]] pid_t pid() const override { return 0; }
  [[nodiscard]] int ended() const override { return -1; }

 private:
  int guest_;
  int& kills_;
};

struct ScriptedBackend final : sandbox::Backend {
  explicit ScriptedBackend(std::string_view lines) : script(lines) {}

  [[nodiscard]] Result<std::unique_ptr<sandbox::Enclosure>> launch(
      const sandbox::Spec& /*spec*/) const override {
    return std::make_unique<ScriptedEnclosure>(script.ours.get(), kills);
  }

  Script script;
  mutable int kills = 0;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const ScriptedBackend backend(as_text(data, size));
  int breaches = 0;
  const auto is_sound = [&](const auto& outcome) {
    require(backend.kills == breaches, "each breach is told, and ends the sandbox");
    if (!outcome)
      require(printable(outcome.error().message) == outcome.error().message,
              "the guest's words are made printable");
    return breaches == 0;
  };
  sandbox::Sandbox box =
      must(sandbox::Sandbox::launch(backend, {}, [&](const Error& /*cause*/) { ++breaches; }));
  if (!is_sound(box.seal()) || !is_sound(box.probe({}))) return 0;

  const Result<Fd> connection = box.connect({.address = "127.0.0.1", .port = 80});
  int domain = 0;
  socklen_t length = sizeof domain;
  require(!connection || (getsockopt(connection->get(), SOL_SOCKET, SO_DOMAIN, &domain, &length) == 0 &&
                          domain == AF_INET),
          "a connection is a socket");
  if (!is_sound(connection) || !is_sound(box.freeze())) return 0;
  const Result<sandbox::Terminal> terminal = box.open_terminal();
  require(!terminal, "nothing but a terminal passes for one");
  if (!is_sound(terminal) || !is_sound(box.transfer({}, backend.script.peers.get()))) return 0;
  require(!box.probe({}), "no probe is believed after a command");

  // What is left is taken for a command's own channel.
  sandbox::Process process(std::make_shared<const Channel>(must(duplicate(backend.script.ours.get()))),
                           [](const Error& /*cause*/) {});
  std::ignore = process.wait().describe();
  if (const auto& failure = process.failure()) is_sound(Status(Failure(*failure)));
  return 0;
}

}  // namespace cofferdam::fuzz
