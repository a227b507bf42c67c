// The processes that the guest starts. All are its forks, so all share its confinement.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include <map>
#include <utility>
#include <vector>

#include "base/ipc/channel.hpp"
#include "sandbox/guest/relayed_terminal.hpp"
#include "sandbox/protocol/command_log.hpp"
#include "sandbox/protocol/messages.hpp"

namespace cofferdam::sandbox::guest {

class Children {
 public:
  Children(protocol::Greet terms, Fd command_log) : terms_(std::move(terms)), log_(std::move(command_log)) {}

  Status start(const protocol::Start& command, std::vector<Fd> descriptors);
  Status transfer(const protocol::Transfer& order, std::vector<Fd> descriptors);
  /// The child answers the supervisor itself; after an error, it has not.
  Status probe(const protocol::Probe& order, const Channel& supervisor);

  /// Collects every child that has ended or stopped, and tells the supervisor of the commands among them.
  void reap();
  /// Adds what `serve` should be called for.
  void watch(std::vector<pollfd>& watched) const;
  void serve(const pollfd& ready);

 private:
  struct Followed {
    Channel channel;
    std::uint64_t serial = 0;  ///< For lineage.hpp.
    TerminalRelay terminal;
  };

  Status limit_child() const;
  void answer_call(int listener);
  [[noreturn]] void become_command(const protocol::Start& command, const std::vector<Fd>& descriptors,
                                   const TerminalRelay& relay, const Channel& guest) const;

  protocol::Greet terms_;
  protocol::CommandLog log_;
  std::map<pid_t, Followed> commands_;
  std::uint64_t started_ = 0;
  std::vector<Fd> rename_listeners_;
};

}  // namespace cofferdam::sandbox::guest
