#include "service/sandboxes/fleet.hpp"

#include <algorithm>

#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/sections/workspace_section.hpp"
#include "run/control/control.hpp"
#include "service/sandboxes/starter.hpp"
#include "snapshot/home.hpp"

namespace cofferdam::service {
namespace {

using SteadyClock = std::chrono::steady_clock;

constexpr Millis handover_patience = std::chrono::seconds(30);

std::string whole_name(const SandboxKey& key) {
  return key.user + "/" + key.label.text();
}

Failure over_quota(std::string message) {
  return Failure(Error{std::move(message), Fault::refused, EDQUOT});
}

}  // namespace

struct Fleet::Slot {
  const SandboxKey key;
  std::mutex changing;  ///< Held while the sandbox is started, stopped, saved or removed.
  std::shared_ptr<Processes> processes = std::make_shared<Processes>();  ///< Under `changing`.

  // Under the fleet's mutex.
  std::shared_ptr<fleet::Holder> holder;
  bool counted = false;  ///< Against the quotas: from before its launch until after its end.
  unsigned leases = 0;
  unsigned changes = 0;  ///< Those that hold `changing` or wait for it.
  SteadyClock::time_point last_used;
};

/// The sole right to change one sandbox.
class Fleet::Change {
 public:
  Change(Fleet& fleet, const SandboxKey& key) : store(fleet.host_.state, key.user), fleet_(fleet) {
    {
      const std::lock_guard lock(fleet_.mutex_);
      std::shared_ptr<Slot>& entry = fleet_.slots_[whole_name(key)];
      if (!entry) entry = std::make_shared<Slot>(key);
      slot = entry;
      ++slot->changes;
    }
    slot->changing.lock();
  }
  Change(const Change&) = delete;
  ~Change() {
    slot->changing.unlock();
    const std::lock_guard lock(fleet_.mutex_);
    if (--slot->changes == 0 && !slot->counted) fleet_.slots_.erase(whole_name(slot->key));
  }

  [[nodiscard]] Result<SandboxRecord> record() const {
    TRY(fleet_.claim_state());
    return store.read(slot->key.label);
  }

  const UserStore store;
  std::shared_ptr<Slot> slot;

 private:
  Fleet& fleet_;
};

Fleet::Fleet(const ServiceOptions& options, const Environment& host, Metrics& metrics)
    : options_(options), host_(host), metrics_(metrics), reaper_([this] { stop_idle_sandboxes(); }) {}

Fleet::~Fleet() {
  close();
  reaper_.join();
}

void Fleet::close() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  woken_.notify_all();
  for (const SandboxKey& key : keys_where([](const Slot& /*slot*/) { return true; })) {
    halt(*Change(*this, key).slot);
  }
}

Result<Fleet::Lease> Fleet::create(const std::string& user, const SandboxRecord& record,
                                   const std::string& snapshot) {
  TRY(claim_state());
  const Change change(*this, {user, record.label});
  {
    const std::lock_guard lock(creating_);
    const std::vector<std::string> labels = TRY(change.store.labels());
    if (std::count(labels.begin(), labels.end(), record.label.text()) > 0) {
      return Failure(Error{"you have a sandbox with that label already", Fault::refused, EEXIST});
    }
    if (labels.size() >= options_.quotas.sandboxes) {
      return over_quota(
          fmt::format("you may have {} sandboxes; destroy one first", options_.quotas.sandboxes));
    }
    TRY(change.store.write(record));
  }
  auto started = launch(change, record, snapshot);
  if (!started) TRY(erase(change));
  return started;
}

Result<Fleet::Lease> Fleet::lease(const SandboxKey& key) {
  const Change change(*this, key);
  if (Lease running = lease_if_running(change.slot)) return running;
  return start(change, "");
}

Result<Fleet::Handles> Fleet::handles(const SandboxKey& key, Wake wake) {
  const Change change(*this, key);
  if (Lease running = lease_if_running(change.slot)) return Handles{running, change.slot->processes};
  TRY(change.record());
  if (wake == Wake::no) return Handles{nullptr, std::make_shared<Processes>()};
  Lease started = TRY(start(change, ""));
  return Handles{std::move(started), change.slot->processes};
}

Status Fleet::stop(const SandboxKey& key) {
  const Change change(*this, key);
  TRY(change.record());
  halt(*change.slot);
  return {};
}

Status Fleet::destroy(const SandboxKey& key) {
  const Change change(*this, key);
  TRY(change.record());
  return erase(change);
}

Result<snapshot::Snapshot> Fleet::save(const SandboxKey& key) {
  const Change change(*this, key);
  TRY(change.record());
  const snapshot::Snapshots snapshots = snapshots_of(key.user);
  if (TRY(snapshots.list()).size() >= options_.quotas.snapshots) {
    return over_quota(fmt::format("you may have {} snapshots; delete one first", options_.quotas.snapshots));
  }
  TRY(vacate(*change.slot));
  return snapshots.save(key.label);
}

Result<Fleet::Lease> Fleet::restore(const SandboxKey& key, const std::string& snapshot) {
  const Change change(*this, key);
  return start(change, snapshot);
}

Status Fleet::keep_policy(const SandboxKey& key, const std::string& run) {
  const Change change(*this, key);
  SandboxRecord record = TRY(change.record());
  // Asked under the lock, so that of two updates the later one is kept, whichever gets here first.
  const auto current = TRY(run::send_control(host_, run, run::verbs::GetPolicy()));
  record.wish.policy = Json::object({{"rules", current.policy["rules"]}});
  return change.store.write(record);
}

Status Fleet::revoke(const std::string& user, const std::string& secret) {
  // A run that starts from here on reads the record, and one that is starting has its slot already.
  TRY(UserStore(host_.state, user).set_revoked(secret, true));
  for (const SandboxKey& key : keys_where([&](const Slot& slot) { return slot.key.user == user; })) {
    const Change change(*this, key);
    const Lease running = lease_if_running(change.slot);
    if (running && !revoke_in_run(host_, running->run(), secret)) halt(*change.slot);
  }
  return {};
}

Result<Json> Fleet::describe(const SandboxKey& key) {
  const SandboxRecord record = TRY(UserStore(host_.state, key.user).read(key.label));
  const std::lock_guard lock(mutex_);
  const auto found = slots_.find(whole_name(key));
  const fleet::Holder* holder = found != slots_.end() ? found->second->holder.get() : nullptr;
  const bool runs = holder != nullptr && !holder->ended();
  return Json::object({{"label", key.label.text()},
                       {"name", whole_name(key)},
                       {"state", runs ? "running" : "stopped"},
                       {"created", format_time(record.created)},
                       {"run", runs ? Json(holder->run()) : Json()},
                       {"image", record.wish.image.empty() ? Json() : Json(record.wish.image)},
                       {"runs", record.runs}});
}

snapshot::Snapshots Fleet::snapshots_of(const std::string& user) const {
  return snapshot::Snapshots({host_.state, user}, options_.ceiling.workspace->snapshots);
}

Result<std::string> Fleet::find_snapshot(const std::string& user, std::string_view reference) const {
  auto found = snapshots_of(user).find(reference);
  if (!found && found.error().code == ENOENT) return no_such("snapshot, or it has expired");
  return TRY(std::move(found)).id;
}

std::size_t Fleet::running() {
  const std::lock_guard lock(mutex_);
  return static_cast<std::size_t>(std::count_if(slots_.begin(), slots_.end(), [](const auto& entry) {
    return entry.second->holder && !entry.second->holder->ended();
  }));
}

/// Not at start-up, so that a second `serve` can still show the console.
Status Fleet::claim_state() {
  const std::lock_guard lock(mutex_);
  if (state_lock_) return {};
  auto claimed = lock_file(join_path(TRY(host_.state_folder("service")), "lock"), LockWait::give_up);
  if (!claimed && claimed.error().fault == Fault::refused) {
    return Failure(
        Error{"another `cofferdam serve` holds the sandboxes of this state folder", Fault::refused, EBUSY});
  }
  state_lock_ = TRY(std::move(claimed));
  return {};
}

Result<Fleet::Lease> Fleet::start(const Change& change, const std::string& snapshot) {
  SandboxRecord record = TRY(change.record());
  // The operator may have lowered the ceiling since the sandbox was made.
  if (const auto excess = TRY(find_excess(options_.ceiling, record.wish)))
    return refuse("{}", excess->reason);
  return launch(change, std::move(record), snapshot);
}

Result<Fleet::Lease> Fleet::launch(const Change& change, SandboxRecord record, const std::string& snapshot) {
  Slot& slot = *change.slot;
  std::string snapshot_id;
  if (!snapshot.empty()) snapshot_id = TRY(find_snapshot(slot.key.user, snapshot));
  TRY(vacate(slot));
  TRY(reserve(slot));

  const auto begun = SteadyClock::now();
  auto holder = start_run(options_.ceiling, slot.key.user, record, snapshot_id, host_);
  const bool passed = holder && (*holder)->refusal().empty();
  metrics_.count_start(passed ? "passed" : (holder ? "refused" : "failed"),
                       std::chrono::duration<double>(SteadyClock::now() - begun).count());
  // Whatever was the caller's has been checked, so a bad input here is the operator's.
  Status outcome = holder ? Status() : fail("the sandbox did not start: {}", holder.error().message);
  if (holder) {
    if (record.runs.size() >= SandboxRecord::max_runs) record.runs.erase(record.runs.begin());
    record.runs.push_back((*holder)->run());
    outcome = change.store.write(record);
    if (!passed) outcome = refuse("run {}: {}", (*holder)->run(), (*holder)->refusal());
    const std::lock_guard lock(mutex_);
    slot.holder = std::move(*holder);
  }
  if (Lease running = outcome ? lease_if_running(change.slot) : nullptr) return running;
  halt(slot);
  return outcome ? refuse("the sandbox was stopped as soon as it had started") : Failure(outcome.error());
}

std::vector<SandboxKey> Fleet::keys_where(const std::function<bool(const Slot&)>& wanted) {
  const std::lock_guard lock(mutex_);
  std::vector<SandboxKey> keys;
  for (const auto& [name, slot] : slots_) {
    if (wanted(*slot)) keys.push_back(slot->key);
  }
  return keys;
}

Status Fleet::reserve(Slot& slot) {
  const std::lock_guard lock(mutex_);
  if (closing_) return Failure(Error{"the service is stopping", Fault::refused, EBUSY});
  unsigned own = 0;
  unsigned all = 0;
  for (const auto& [name, other] : slots_) {
    all += other->counted ? 1 : 0;
    own += other->counted && other->key.user == slot.key.user ? 1 : 0;
  }
  if (own >= options_.quotas.running) {
    return over_quota(
        fmt::format("you may have {} sandboxes running; stop one first", options_.quotas.running));
  }
  if (all >= options_.quotas.running_in_all) return over_quota("the service is full; try again later");
  slot.counted = true;
  woken_.notify_all();
  return {};
}

Fleet::Lease Fleet::lease_if_running(const std::shared_ptr<Slot>& slot) {
  const std::lock_guard lock(mutex_);
  if (!slot->holder || slot->holder->ended()) return nullptr;
  ++slot->leases;
  return {slot->holder.get(), [this, slot, keep = slot->holder](fleet::Holder* /*holder*/) {
            const std::lock_guard releasing(mutex_);
            --slot->leases;
            slot->last_used = SteadyClock::now();
          }};
}

void Fleet::halt(Slot& slot) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<fleet::Holder> holder = std::move(slot.holder);
  lock.unlock();
  if (holder) {
    const fleet::Closing closing = holder->close();
    if (!closing.error.empty()) notice(fmt::format("{}: {}", whole_name(slot.key), printable(closing.error)));
  }
  slot.processes = std::make_shared<Processes>();
  lock.lock();
  slot.counted = false;
}

/// The runs of a service that was killed outlive it for a moment, while they finish their records.
Status Fleet::vacate(Slot& slot) {
  halt(slot);
  const Deadline deadline(handover_patience);
  while (snapshot::is_home_in_use({host_.state, slot.key.user}, slot.key.label)) {
    std::unique_lock lock(mutex_);
    if (woken_.wait_for(lock, Millis(20), [this] { return closing_; }) || deadline.passed())
      return Failure(Error{"the sandbox's last run is still ending; try again", Fault::refused, EAGAIN});
  }
  return {};
}

Status Fleet::erase(const Change& change) {
  const SandboxKey& key = change.slot->key;
  TRY(vacate(*change.slot));
  // The home first: after a crash in between, no later sandbox of this label must inherit it.
  TRY(snapshot::remove_kept_home({host_.state, key.user}, key.label));
  return change.store.remove(key.label);
}

void Fleet::stop_idle_sandboxes() {
  const auto is_due = [this](const Slot& slot) {
    return slot.holder && (slot.holder->ended() ||
                           (slot.leases == 0 && SteadyClock::now() >= slot.last_used + options_.quotas.idle));
  };
  std::unique_lock lock(mutex_);
  while (!closing_) {
    woken_.wait(lock, [this] { return closing_ || !slots_.empty(); });
    woken_.wait_for(lock, std::min(options_.quotas.idle, Millis(1000)), [this] { return closing_; });
    lock.unlock();
    for (const SandboxKey& key :
         keys_where([&](const Slot& slot) { return slot.changes == 0 && is_due(slot); })) {
      const Change change(*this, key);
      lock.lock();
      const bool still_due = is_due(*change.slot);
      lock.unlock();
      if (still_due) halt(*change.slot);
    }
    lock.lock();
  }
}

}  // namespace cofferdam::service
