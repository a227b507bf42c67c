// The gateway of a run. Its listener lies inside the sandbox's network; it and the servers lie outside.
#include <netinet/in.h>

#include "base/library/library.hpp"
#include "base/os/files.hpp"
#include "config/sections/tools_section.hpp"
#include "config/sections/workspace_section.hpp"
#include "gateway/front/agent_settings.hpp"
#include "gateway/gateway.hpp"
#include "net/sockets.hpp"
#include "run/control/verbs.hpp"
#include "run/parts/authority_part.hpp"
#include "run/parts/parts.hpp"
#include "run/parts/secrets_part.hpp"
#include "run/tools/tool_sandbox.hpp"
#include "sandbox/plan/system.hpp"

namespace cofferdam::run {
namespace {

constexpr const char* gateway_address = "127.0.0.1";
constexpr std::uint16_t gateway_port = 27717;
constexpr const char* hook_program_inside = "/run/cofferdam/cofferdam";
// Beside the time for an approval, which an agent's own time-outs must outlast.
constexpr Millis gateway_call_allowance = std::chrono::minutes(10);

struct ServedTools {
  std::string name;
  std::unique_ptr<ToolSandbox> sandbox;
};

class ToolsPart final : public Part {
 public:
  ToolsPart(Context& context, SecretsPart& secrets, AuthorityPart& authority)
      : context_(context), secrets_(secrets), authority_(authority), section_(*context.config().tools) {}

  Status plan(sandbox::Spec& spec) override {
    if (!wanted()) return {};
    authority_.authority().on_change([this] { announce_tools_changed(); });
    const std::string base = fmt::format("http://{}:{}", gateway_address, gateway_port);
    const Millis patience = section_.approvals.timeout + gateway_call_allowance;
    for (const config::ToolServer& server : section_.servers) hook_.gateway_servers.push_back(server.name);
    if (!section_.servers.empty()) {
      for (auto& file :
           gateway::mcp_settings(base + "/mcp", hook_.gateway_servers, patience, context_.host().home))
        spec.files.push_back(file);
      spec.variables["COFFERDAM_MCP_URL"] = base + "/mcp";
      spec.variables["COFFERDAM_MCP_CONFIG"] = gateway::mcp_settings_path;
    }
    if (!section_.claude_code_hook) return {};
    // Claude Code goes on when a hook cannot be run.
    if (spec.image)
      return bad_input(
          "the hook for Claude Code needs this machine's libraries, so it cannot go with an image");
    hook_.trusted = TRY(authority::ToolSet::of(section_.trusted));
    spec.mounts.push_back({sandbox::MountKind::read_only, sandbox::Purpose::system, hook_program_inside,
                           TRY(real_path(own_program))});
    // The archive brings libraries of its own.
    if (const std::string libraries = library_paths().back(); !sandbox::is_system_program(libraries))
      spec.mounts.push_back({sandbox::MountKind::read_only, sandbox::Purpose::system, libraries, libraries});
    const Json settings = TRY(gateway::with_hook(
        Json::object(), {hook_program_inside, "hook", "claude-code", "--gateway", base + "/hook"}, patience,
        section_.task_from_prompt));
    spec.files.push_back({gateway::claude_managed_settings_path, settings.pretty() + "\n"});
    return {};
  }

  Status attach() override {
    if (!wanted()) return {};
    for (const config::ToolServer& server : section_.servers) {
      servers_.push_back({.name = server.name, .sandbox = TRY(ToolSandbox::launch(server, context_))});
    }
    listener_ = TRY(context_.sandbox().open_socket(AF_INET, SOCK_STREAM, 0));
    return net::listen_with(listener_.get(), *net::SocketAddress::numeric(gateway_address, gateway_port));
  }

  Status probe(gate::Report& report) override {
    for (const ServedTools& server : servers_) {
      const Result<std::string> run = server.sandbox->await_gate();
      report.add("mcp." + server.name, run ? gate::Outcome::pass : gate::Outcome::fail,
                 run ? "its own sandbox passed the gate, as run " + *run
                     : "its own sandbox did not pass: " + run.error().message);
    }
    return {};
  }

  Status begin() override {
    if (!wanted()) return {};
    authority::Authority& authority = authority_.authority();
    const gateway::Services services{.authority = authority,
                                     .journal = authority_.journal(),
                                     .run = context_.id(),
                                     .account = {context_.host().state, context_.request().owner},
                                     .memory = context_.config().workspace->memory.mode,
                                     .matcher = [this] { return secrets_.matcher(); }};
    const std::shared_ptr<gateway::Gateway> started = TRY(gateway::Gateway::start(services, setup()));
    listener_.reset();
    const std::function<void()> secrets_changed = started->secrets_listener();
    secrets_.subscribe(secrets_changed);
    secrets_changed();
    if (section_.claude_code_hook && authority.needs_tools())
      authority.offer_tools(gateway::claude_code_tools(), {"*"});
    authority.prepare();
    const std::lock_guard lock(mutex_);
    gateway_ = started;
    return {};
  }

  void control(ControlRequest& request) override {
    request.on<verbs::ToolsChanged>([this](const auto&) {
      announce_tools_changed();
      return Json::object();
    });
  }

  Status finish(Ending& /*ending*/) override {
    // If the worker was lost, the run has been stopped with that reason already.
    if (const auto open = current_gateway()) (void)open->close();
    servers_.clear();
    return {};
  }

 private:
  [[nodiscard]] bool wanted() const { return !section_.servers.empty() || section_.claude_code_hook; }

  /// Only this sandbox can reach the listener, so there is nobody to tell apart with a token.
  gateway::Setup setup() {
    gateway::Setup made{
        .serve = {.front = gateway::protocol::Front::sandbox, .takes_hooks = section_.claude_code_hook},
        .ends = {listener_.get()},
        .lost = [this](Error error) { context_.stop(std::move(error)); }};
    if (section_.claude_code_hook) made.hook = hook_;
    for (const config::ToolServer& server : section_.servers) {
      made.serve.servers.push_back(
          {.name = server.name,
           .identity = fmt::format("{} in {}", server.name, context_.config().folder),
           .prefix = server.prefix,
           .trusted = server.trusted});
    }
    for (const ServedTools& served : servers_) made.starters.push_back(served.sandbox->starter());
    return made;
  }

  std::shared_ptr<gateway::Gateway> current_gateway() {
    const std::lock_guard lock(mutex_);
    return gateway_;
  }

  void announce_tools_changed() {
    if (const auto open = current_gateway()) open->announce_tools_changed();
  }

  Context& context_;
  SecretsPart& secrets_;
  AuthorityPart& authority_;
  const config::ToolsSection& section_;
  gateway::HookOptions hook_{.from_sandbox = true};
  std::vector<ServedTools> servers_;
  Fd listener_;
  std::mutex mutex_;
  std::shared_ptr<gateway::Gateway> gateway_;
};

}  // namespace

std::unique_ptr<Part> make_tools_part(Context& context, SecretsPart& secrets, AuthorityPart& authority) {
  return std::make_unique<ToolsPart>(context, secrets, authority);
}

}  // namespace cofferdam::run
