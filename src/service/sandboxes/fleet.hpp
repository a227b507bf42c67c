// Every user's sandboxes: starts them on demand, within the quotas, and stops the idle ones.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "fleet/holder.hpp"
#include "service/operator/metrics.hpp"
#include "service/operator/options.hpp"
#include "service/sandboxes/processes.hpp"
#include "service/sandboxes/user_store.hpp"
#include "snapshot/snapshot.hpp"

namespace cofferdam::service {

/// The whole name of a sandbox. `user` comes from authentication, never from the request.
struct SandboxKey {
  std::string user;
  storage::SandboxName label;
};

/// Thread-safe. An error's code tells the cause: ENOENT for no such thing, EEXIST, EBUSY, EDQUOT for a
/// quota, and EAGAIN for what will pass by itself.
class Fleet {
 public:
  /// A running sandbox. It is not idle while a copy of this lives, and the fleet must outlive them all.
  using Lease = std::shared_ptr<fleet::Holder>;
  enum class Wake : bool { no, yes };
  struct Handles {
    Lease holder;  ///< Null if the sandbox is stopped, and then there is no process.
    std::shared_ptr<Processes> processes;
  };

  Fleet(const ServiceOptions& options, const Environment& host, Metrics& metrics);
  ~Fleet();
  /// Stops every sandbox, and starts none from now on.
  void close();

  /// Makes and starts a sandbox, or leaves nothing. The record's wish must be within the ceiling.
  Result<Lease> create(const std::string& user, const SandboxRecord& record, const std::string& snapshot);
  /// Starts the sandbox, through the gate, unless it runs.
  Result<Lease> lease(const SandboxKey& key);
  /// The handles on its background processes.
  Result<Handles> handles(const SandboxKey& key, Wake wake);
  /// Ends its processes and keeps its home.
  Status stop(const SandboxKey& key);
  /// Removes its home too. Its snapshots and events stay.
  Status destroy(const SandboxKey& key);
  /// Stops it, so that the snapshot is of a home at rest.
  Result<snapshot::Snapshot> save(const SandboxKey& key);
  /// Stops it, and starts it on the snapshot's files.
  Result<Lease> restore(const SandboxKey& key, const std::string& snapshot);
  /// Keeps the policy that is in force in `run` for the sandbox's later runs.
  Status keep_policy(const SandboxKey& key, const std::string& run);
  /// Takes effect in the user's live runs and later ones, and in nobody else's.
  Status revoke(const std::string& user, const std::string& secret);

  /// `{label, name, state, created, run, runs}`.
  Result<Json> describe(const SandboxKey& key);
  [[nodiscard]] snapshot::Snapshots snapshots_of(const std::string& user) const;
  /// The id of one of the user's snapshots, from its start or from its sandbox's label.
  [[nodiscard]] Result<std::string> find_snapshot(const std::string& user, std::string_view reference) const;
  [[nodiscard]] std::size_t running();

 private:
  struct Slot;
  class Change;

  Status claim_state();
  Result<Lease> start(const Change& change, const std::string& snapshot);
  Result<Lease> launch(const Change& change, SandboxRecord record, const std::string& snapshot);
  std::vector<SandboxKey> keys_where(const std::function<bool(const Slot&)>& wanted);
  Status reserve(Slot& slot);
  Lease lease_if_running(const std::shared_ptr<Slot>& slot);
  void halt(Slot& slot);
  /// Halts it, and waits until no other process has its home.
  Status vacate(Slot& slot);
  Status erase(const Change& change);
  void stop_idle_sandboxes();

  const ServiceOptions& options_;
  const Environment& host_;
  Metrics& metrics_;
  std::mutex creating_;  ///< Makes counting a user's sandboxes and adding one a single step.

  std::mutex mutex_;  ///< Taken last, and never held across a wait.
  std::condition_variable woken_;
  std::map<std::string, std::shared_ptr<Slot>> slots_;  ///< Only of sandboxes that run or are in use.
  Fd state_lock_;
  bool closing_ = false;
  std::thread reaper_;
};

}  // namespace cofferdam::service
