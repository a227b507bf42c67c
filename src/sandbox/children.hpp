// The processes that init starts.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include <map>
#include <vector>

#include "base/channel.hpp"
#include "sandbox/sandbox.hpp"
#include "sandbox/spec.hpp"

namespace cofferdam::sandbox {

/// Arguments and variables are arbitrary bytes, so they travel in hex.
Json encode_command(const Command& command);

class Children {
 public:
  explicit Children(const Spec& spec) : spec_(spec) {}

  /// These limits go on each child, for want of a cgroup.
  void use_rlimits(const Limits& limits) { rlimits_ = limits; }
  /// The descriptors are the channel for its status, its three streams, and its terminal if it has one.
  Status start(const Json& command, std::vector<Fd> descriptors);
  /// The child sends the inspector's answer to `answer_to`.
  Status inspect(const Inspector& inspector, const Json& request, Fd answer_to);

  /// Collects every child that has ended or stopped, and tells the supervisor of the commands among them.
  void reap();
  /// Adds what `serve` should be called for.
  void watch(std::vector<pollfd>& watched) const;
  void serve(const pollfd& ready);

 private:
  Status confine_child(const std::vector<int>& keep) const;
  [[noreturn]] void become_command(const Json& command, const std::vector<Fd>& descriptors,
                                   const Channel& init) const;

  const Spec& spec_;
  Limits rlimits_;
  std::map<pid_t, Channel> commands_;
  std::vector<Fd> rename_listeners_;
};

}  // namespace cofferdam::sandbox
