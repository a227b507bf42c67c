#include "run/tools/tool_sandbox.hpp"

#include "base/ipc/messages.hpp"
#include "base/os/files.hpp"
#include "config/sections/backend.hpp"
#include "config/sections/sandbox_section.hpp"
#include "run/tools/tool_messages.hpp"

namespace cofferdam::run {
namespace {

constexpr Millis tool_gate_timeout{300'000};
constexpr Millis keeper_exit_timeout{30'000};
constexpr Millis server_end_timeout{2000};

// One start of the server. Closing the channel kills it.
class SandboxedServer final : public gateway::ServerProcess {
 public:
  explicit SandboxedServer(Channel channel) : channel_(std::move(channel)) {}

  std::string describe_end() override {
    const auto end = take<ServerEnd>(channel_, server_end_timeout);
    return end ? end->body.how : "closed its output";
  }

 private:
  Channel channel_;
};

}  // namespace

Result<std::unique_ptr<ToolSandbox>> ToolSandbox::launch(const config::ToolServer& server,
                                                         const Context& parent) {
  std::vector<std::string> command = server.command;
  if (command.empty()) command = {TRY(real_path(own_program)), "mcp-bridge", server.url};
  std::vector<std::string> writable = parent.config().sandbox->write;
  if (!parent.request().directory.empty()) writable.push_back(parent.request().directory);
  std::pair<Channel, Channel> channels = TRY(Channel::make_pair());
  Child keeper = TRY(Child::start({.command = {own_program, "tool-sandbox"},
                                   .variables = parent.host().variables,
                                   .directory = parent.host().directory,
                                   .descriptors = {-1, -1, 2, channels.second.fd()}}));
  TRY(post(channels.first,
           ToolOrder{config::on_backend_of(parent.config().document, server.sandbox), parent.config().folder,
                     command, writable, parent.id(), parent.request().owner,
                     parent.request().intent == Intent::check, server.approved, parent.request().tags}));
  return std::make_unique<ToolSandbox>(std::move(channels.first), std::move(keeper));
}

ToolSandbox::~ToolSandbox() {
  channel_ = Channel();
  keeper_.wait_for(keeper_exit_timeout);
}

Result<std::string> ToolSandbox::await_gate() {
  return TRY(take_answer<ToolRun>(channel_, tool_gate_timeout)).body.run;
}

gateway::ServerStarter ToolSandbox::starter() {
  return [this](int input, int output) -> Result<std::unique_ptr<gateway::ServerProcess>> {
    std::pair<Channel, Channel> channels = TRY(Channel::make_pair());
    const std::lock_guard lock(mutex_);
    if (!post(channel_, StartServer(), {input, output, channels.second.fd()}))
      return fail("the server's sandbox has ended");
    return std::make_unique<SandboxedServer>(std::move(channels.first));
  };
}

}  // namespace cofferdam::run
