// The gateway of a run. Its listener lies inside the sandbox's network; it and the servers lie outside.
#include <netinet/in.h>

#include "base/files.hpp"
#include "base/http_server.hpp"
#include "base/net.hpp"
#include "config/tools_section.hpp"
#include "config/workspace_section.hpp"
#include "gateway/agent_settings.hpp"
#include "gateway/hook.hpp"
#include "gateway/http_front.hpp"
#include "gateway/http_rules.hpp"
#include "gateway/relay.hpp"
#include "run/authority_part.hpp"
#include "run/parts.hpp"
#include "run/secrets_part.hpp"
#include "run/tool_sandbox.hpp"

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
  std::unique_ptr<gateway::Checkpoint> checkpoint;
  std::unique_ptr<gateway::HttpFront> front;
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
    hook_.trusted = TRY(authority::ToolSet::of(section_.trusted));
    spec.mounts.push_back({sandbox::MountKind::read_only, sandbox::Purpose::system, hook_program_inside,
                           TRY(real_path(own_program))});
    const Json settings = TRY(gateway::with_hook(
        Json::object(), {hook_program_inside, "hook", "claude-code", "--gateway", base + "/hook"}, patience));
    spec.files.push_back({gateway::claude_managed_settings_path, settings.pretty() + "\n"});
    return {};
  }

  Status attach() override {
    if (!wanted()) return {};
    for (const config::ToolServer& server : section_.servers) {
      servers_.push_back({.name = server.name, .sandbox = TRY(ToolSandbox::launch(server, context_))});
    }
    listener_ = TRY(context_.sandbox().open_socket(AF_INET, SOCK_STREAM, 0));
    return listen_with(listener_.get(), *SocketAddress::numeric(gateway_address, gateway_port));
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
    services_.emplace(gateway::Services{.authority = authority_.authority(),
                                        .journal = authority_.journal(),
                                        .run = context_.id(),
                                        .account = {context_.host().state, context_.request().owner},
                                        .memory = context_.config().workspace->memory.mode,
                                        .matcher = [this] { return secrets_.matcher(); }});
    for (std::size_t index = 0; index < servers_.size(); ++index)
      TRY(connect(section_.servers[index], servers_[index]));
    if (section_.claude_code_hook && authority_.authority().needs_tools())
      authority_.authority().offer_tools(gateway::claude_code_tools());
    authority_.authority().prepare();

    // Only this sandbox can reach the listener, so there is nobody to tell apart with a token.
    HttpServer started = TRY(HttpServer::start(
        std::move(listener_),
        [this](const HttpRequest& request, HttpResponder& responder) { handle(request, responder); },
        {.max_body = gateway::max_message_size,
         .screen = [](const HttpRequest& request) { return gateway::screen_request(request, ""); }}));
    const std::lock_guard lock(mutex_);
    http_.emplace(std::move(started));
    return {};
  }

  std::optional<Result<Json>> control(const Json& request) override {
    if (request["verb"].text() != "tools.changed") return std::nullopt;
    announce_tools_changed();
    return Json::object();
  }

  Status finish(Ending& /*ending*/) override {
    if (services_) services_->authority.close();
    std::unique_lock lock(mutex_);
    std::optional<HttpServer> http = std::move(http_);
    http_.reset();
    lock.unlock();
    http.reset();
    servers_.clear();
    return {};
  }

 private:
  [[nodiscard]] bool wanted() const { return !section_.servers.empty() || section_.claude_code_hook; }

  Status connect(const config::ToolServer& server, ServedTools& served) {
    const gateway::ServerProfile profile{
        .name = server.name,
        .identity = fmt::format("{} in {}", server.name, context_.config().folder),
        .prefix = server.prefix,
        .trusted = TRY(authority::ToolSet::of(server.trusted))};
    const gateway::Connector connector = gateway::stdio_connector(served.sandbox->starter());
    served.checkpoint = std::make_unique<gateway::Checkpoint>(*services_, profile);
    served.front = std::make_unique<gateway::HttpFront>(*served.checkpoint, connector);
    if (!services_->authority.needs_tools()) return {};
    // Now, before the agent runs: nothing that it reads can reach the first policy.
    const Status surveyed =
        TRY(gateway::Relay::open(*served.checkpoint, connector, [](const Json&) {}))->survey_alone();
    if (!surveyed)
      return Failure(surveyed.error().within(fmt::format("cannot list the tools of [mcp.{}]", server.name)));
    return {};
  }

  void announce_tools_changed() {
    const std::lock_guard lock(mutex_);
    if (!http_) return;
    for (const ServedTools& server : servers_) server.front->announce_tools_changed();
  }

  void handle(const HttpRequest& request, HttpResponder& responder) {
    for (const ServedTools& server : servers_) {
      if (request.path() == "/mcp/" + server.name) return server.front->handle(request, responder);
    }
    if (!section_.claude_code_hook || request.path() != "/hook" || request.method != "POST") {
      (void)responder.send(gateway::rpc_refusal(
          404, fmt::format("no server is here; {} lists them", gateway::mcp_settings_path)));
      return;
    }
    const Result<gateway::HookEvent> event = gateway::parse_hook_event(request.body);
    (void)responder.send(event ? HttpResponse::json(200, gateway::answer_hook(*event, *services_, hook_))
                               : HttpResponse::error(400, event.error().message));
  }

  Context& context_;
  SecretsPart& secrets_;
  AuthorityPart& authority_;
  const config::ToolsSection& section_;
  gateway::HookOptions hook_{.from_sandbox = true};
  std::optional<gateway::Services> services_;
  std::vector<ServedTools> servers_;
  Fd listener_;
  std::mutex mutex_;
  std::optional<HttpServer> http_;  ///< While it is set, `servers_` does not change.
};

}  // namespace

std::unique_ptr<Part> make_tools_part(Context& context, SecretsPart& secrets, AuthorityPart& authority) {
  return std::make_unique<ToolsPart>(context, secrets, authority);
}

}  // namespace cofferdam::run
