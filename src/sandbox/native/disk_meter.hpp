// How much of the host's disk a sandbox has taken. An ordinary user can have no quota, so this counts: the
// folders that the run can write, and the deleted files that it holds open. A process of its own does that,
// in the sandbox's user namespace, so that no mode or owner hides a file from it.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "base/ipc/channel.hpp"
#include "base/os/process.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::sandbox {

class DiskMeter {
 public:
  /// The calling process must have one thread.
  static Result<std::unique_ptr<DiskMeter>> fork(const Spec& spec);
  DiskMeter(Child child, Channel channel) : child_(std::move(child)), channel_(std::move(channel)) {}

  /// Once the sandbox is sealed. What the host's own folders hold by then is not counted. Returns the
  /// mounts that it counts.
  Result<std::vector<std::string>> begin(int user_namespace, int root);
  /// Thread-safe.
  Result<std::uint64_t> measure();

 private:
  Child child_;
  Channel channel_;
  std::mutex asking_;
};

}  // namespace cofferdam::sandbox
