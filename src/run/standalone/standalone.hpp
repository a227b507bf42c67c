// The gateway and the hook outside any sandbox. Each is a run in the ledger, with no gate.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "config/sections/tools_section.hpp"
#include "gateway/guards/hook.hpp"
#include "memory/memory.hpp"
#include "net/sockets.hpp"

namespace cofferdam::run {

struct StandaloneOptions {
  config::ToolsSection tools;  ///< Its `servers` are not used.
  bool wants_gvisor = false;   ///< The config names that back end, and here is no sandbox to give it to.
  std::string task;
  bool trusted_workspace = false;
  memory::MemoryMode memory = memory::MemoryMode::review;
};

struct GatewayOptions {
  std::vector<std::string> command;  ///< A stdio server; empty if there is a `url`.
  std::string url;
  std::string bearer_token;  ///< For the server at `url`.
  std::string name;          ///< What its pins are kept under; empty for its command or URL.
  std::optional<net::HostPort> listen;
  std::string token_file;  ///< Holds the token that clients of `listen` must send. Made if it is absent.
};

/// Serves on our standard streams until the client ends, or on `listen` until a signal comes.
Status serve_gateway(const StandaloneOptions& options, const GatewayOptions& gateway,
                     const Environment& host);

/// Answers one hook event; see gateway/guards/hook.hpp. Use counts and taint last for the harness's session.
Result<Json> answer_hook_here(const gateway::HookEvent& event, const StandaloneOptions& options,
                              const Environment& host);

}  // namespace cofferdam::run
