// The supervisor's answers to a gateway's worker. It believes the worker about what the traffic said, and
// decides for itself what follows: which events are written, which tools are trusted, and what is pinned or
// labelled.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "gateway/guards/catalog.hpp"
#include "gateway/link/change_count.hpp"
#include "gateway/link/protocol.hpp"
#include "gateway/upstream/upstream.hpp"

namespace cofferdam::gateway {

/// Thread-safe. Destroying it ends the servers that it started.
class Warden {
 public:
  /// `hook` is absent if the gateway takes no hook events.
  Warden(Services services, std::optional<HookOptions> hook, std::shared_ptr<ChangeCount> changes)
      : services_(std::move(services)), hook_(std::move(hook)), changes_(std::move(changes)) {}
  /// Before the worker starts. `start` is empty for a server that the worker dials.
  Status add_server(const ServerProfile& profile, ServerStarter start);

  Status take(const protocol::Allowed& note);
  Status take(const protocol::Returned& note);
  Status take(const protocol::Dropped& note);
  Status take(const protocol::Withheld& note);

  Result<protocol::Standing> answer(const protocol::GetStanding& request);
  Result<policy::Decision> answer(const protocol::Admit& request);
  Status answer(const protocol::Refuse& request);
  Status answer(const protocol::Finish& request);
  Status answer(const protocol::Taint& request);
  Result<std::optional<std::string>> answer(const protocol::GetObjection& request);
  Result<std::optional<std::string>> answer(const protocol::Screen& request);
  Status answer(const protocol::Show& request);
  Result<bool> answer(const protocol::HasPins& request);
  Result<std::vector<Json>> answer(const protocol::Learn& request);
  Status answer(const protocol::Prepare& request);
  Result<FactLabels> answer(const protocol::GetLabels& request);
  Status answer(const protocol::Unlabel& request);
  Result<std::uint64_t> answer(const protocol::StartServer& request, const std::vector<Fd>& ends);
  Result<std::string> answer(const protocol::DescribeEnd& request);
  Status answer(const protocol::EndServer& request);
  Result<Json> answer(const protocol::AnswerHook& request);
  Status answer(const protocol::Closing& request);

 private:
  struct Server {
    Server(const Services& services, ServerProfile described, authority::ToolSet tools,
           ServerStarter starter);
    [[nodiscard]] policy::Call as_rules_see(const policy::Call& call) const;

    const ServerProfile profile;
    const authority::ToolSet trusted;
    const ServerStarter start;
    Catalog catalog;
    MemoryGuard memory;
  };

  Result<Server*> find_server(std::size_t place);

  const Services services_;
  const std::optional<HookOptions> hook_;
  const std::shared_ptr<ChangeCount> changes_;
  std::deque<Server> servers_;

  std::mutex mutex_;
  std::map<std::uint64_t, std::unique_ptr<ServerProcess>> started_;
  std::uint64_t starts_ = 0;
};

}  // namespace cofferdam::gateway
