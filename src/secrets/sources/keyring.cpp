#include "secrets/sources/keyring.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <thread>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "secrets/sources/fetcher.hpp"
#include "secrets/sources/login_file.hpp"
#include "secrets/sources/revocations.hpp"

namespace cofferdam::secrets {
namespace {

constexpr std::size_t max_replaced_values = 8;
constexpr Millis first_retry{2'000};
constexpr Millis last_retry{300'000};
/// The agent can provoke refusals, and must not be able to run a command on the host at will.
constexpr Millis suspicion_interval{30'000};

Error about_key(const Keyring::Key& key, const Error& error) {
  Error named =
      error.within(fmt::format("the secret `{}` from {}", key.name, printable(key.source.describe(), 120)));
  if (!key.source.help.empty()) named.message += ". " + printable(key.source.help);
  return named;
}

}  // namespace

/// Enough of a file's status to tell that it changed.
struct FileStamp {
  ino_t inode = 0;
  off_t size = 0;
  std::int64_t changed = 0;
  bool operator==(const FileStamp&) const = default;

  static FileStamp of(const Source& source) {
    struct stat status{};
    if (source.kind != Source::Kind::file || stat(source.where.c_str(), &status) != 0) return {};
    if (!S_ISREG(status.st_mode)) return {};
    return {status.st_ino, status.st_size, status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec};
  }
};

struct HeldKey {
  Keyring::Key key;
  Credential credential;
  std::string fingerprint;
  std::deque<Secret> replaced;
  FileStamp stamp;
  Fd pin;  ///< Keeps a replacement of the file from getting the same inode number.
  bool revoked = false;
  bool suspected = false;
  Time next_suspicion;
  Millis retry{0};

  [[nodiscard]] Keyring::Standing standing() const { return {key.name, fingerprint, revoked}; }
  /// A revoked key is not renewed: that would lift the revocation with nobody's say.
  [[nodiscard]] std::optional<Time> due() const { return revoked ? std::nullopt : credential.renew_at; }

  void take(Credential fresh) {
    if (!fingerprint.empty() && fresh.value.fingerprint() != fingerprint) {
      replaced.push_back(std::move(credential.value));
      for (Secret& companion : credential.companions) replaced.push_back(std::move(companion));
      while (replaced.size() > max_replaced_values) replaced.pop_front();
    }
    credential = std::move(fresh);
    fingerprint = credential.value.fingerprint();
    retry = Millis(0);
  }
};

class Keyring::State {
 public:
  State(const Environment& environment, net::HttpClientOptions http)
      : host(environment), fetcher(environment, std::move(http)) {}

  /// The value to use, which for a revoked login is the one in its file: renewing it would revive it.
  Result<Credential> obtain(const Source& source, std::string_view rejected) {
    if (source.oauth) {
      Credential current = TRY(fetcher.peek(source));
      if (is_revoked(TRY(load_revocations(host)), current.value.fingerprint())) return current;
    }
    return fetcher.fetch(source, rejected);
  }

  /// Requires the mutex. The timer runs on the wall clock, so a laptop that wakes renews at once.
  void set_timer() const {
    std::optional<Time> next = stopping ? std::optional(now()) : std::nullopt;
    for (const HeldKey& held : keys) {
      if (held.due() && (!next || *held.due() < *next)) next = held.due();
    }
    const std::int64_t millis = next ? std::max<std::int64_t>(to_millis(*next), 1) : 0;
    const itimerspec when{.it_value = {.tv_sec = millis / 1000, .tv_nsec = millis % 1000 * 1'000'000}};
    if (timer) timerfd_settime(timer.get(), TFD_TIMER_ABSTIME, &when, nullptr);
  }

  void keep_current() {
    while (!stopping) {
      for (HeldKey& held : keys) update(held);
      {
        const std::lock_guard lock(mutex);
        set_timer();
      }
      std::array<pollfd, 2> waits = {{{timer.get(), POLLIN, 0}, {changes.get(), POLLIN, 0}}};
      poll(waits.data(), waits.size(), -1);
      if (waits[1].revents != 0 && !read_some(changes.get())) changes.reset();
    }
  }

  void update(HeldKey& held) {
    const FileStamp stamp = FileStamp::of(held.key.source);
    const FileStamp before = std::exchange(held.stamp, stamp);
    if (stamp.inode != before.inode) listener.replaced(held.key.name);
    std::unique_lock lock(mutex);
    if (stamp == before && (!held.due() || *held.due() > now())) return;
    const std::string old = held.fingerprint;
    const bool rejected = std::exchange(held.suspected, false);
    lock.unlock();

    Result<Credential> fresh = obtain(held.key.source, rejected ? old : "");
    lock.lock();
    if (!fresh) {
      // The first failure is often a file that is half written, so the second is the one to report.
      const bool report = held.retry == first_retry;
      held.retry = std::clamp(held.retry * 2, first_retry, last_retry);
      held.credential.renew_at = now() + held.retry;
      lock.unlock();
      if (report) listener.failed(held.key.name, about_key(held.key, fresh.error()));
      return;
    }
    // A revocation that arrived during a renewal holds for what the renewal brought, too.
    const bool carry_revocation = held.revoked && stamp == before;
    held.take(std::move(*fresh));
    const bool stored = !carry_revocation || add_revocations(host, held.key.name, {held.fingerprint});
    const auto revocations = load_revocations(host);
    held.revoked = !stored || !revocations || is_revoked(*revocations, held.fingerprint);
    const Standing standing = held.standing();
    lock.unlock();
    if (standing.fingerprint != old) listener.refreshed(standing);
  }

  Status watch_files() {
    for (const HeldKey& held : keys) {
      if (held.stamp == FileStamp()) continue;
      if (!changes) changes.reset(inotify_init1(IN_CLOEXEC));
      const std::string& path = held.key.source.where;
      for (const std::string& folder : {parent_path(path), parent_path(real_path(path).value_or(path))}) {
        if (inotify_add_watch(changes.get(), folder.c_str(), IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE) < 0) {
          return fail_errno("cannot watch {} for a new value of the secret `{}`", folder, held.key.name);
        }
      }
    }
    return {};
  }

  [[nodiscard]] HeldKey* find(std::string_view name) {
    const auto found = std::ranges::find_if(keys, [&](const HeldKey& held) { return held.key.name == name; });
    return found == keys.end() ? nullptr : &*found;
  }

  const Environment& host;
  Fetcher fetcher;
  Listener listener;
  std::mutex mutex;
  std::deque<HeldKey> keys;
  Fd timer;
  Fd changes;
  std::atomic<bool> stopping = false;
  std::thread thread;
};

Keyring::Keyring(const Environment& host, net::HttpClientOptions http)
    : state_(std::make_unique<State>(host, std::move(http))) {}

Keyring::~Keyring() {
  stop();
}

Status Keyring::load(const std::vector<Key>& keys) {
  if (keys.empty()) return {};
  const std::vector<Revocation> revocations = TRY(load_revocations(state_->host));
  for (const Key& key : keys) {
    HeldKey held{.key = key, .stamp = FileStamp::of(key.source)};
    if (held.stamp != FileStamp()) held.pin.reset(open(key.source.where.c_str(), O_PATH | O_CLOEXEC));
    Result<Credential> credential = state_->obtain(key.source, "");
    if (!credential) return Failure(about_key(key, credential.error()));
    held.take(std::move(*credential));
    held.revoked = is_revoked(revocations, held.fingerprint);
    const std::lock_guard lock(state_->mutex);
    state_->keys.push_back(std::move(held));
  }
  return {};
}

Status Keyring::follow(Listener listener) {
  const std::lock_guard lock(state_->mutex);
  const auto is_fixed = [](const HeldKey& held) { return held.key.source.kind == Source::Kind::variable; };
  if (std::ranges::all_of(state_->keys, is_fixed)) return {};
  state_->listener = std::move(listener);
  state_->timer.reset(timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC));
  if (!state_->timer) return fail_errno("cannot make a timer");
  // With no watch to be had, a changed file is still read after the service refuses the old value.
  Status watching = state_->watch_files();
  state_->thread = std::thread([this] { state_->keep_current(); });
  return watching;
}

void Keyring::stop() {
  if (!state_->thread.joinable()) return;
  {
    const std::lock_guard lock(state_->mutex);
    state_->stopping = true;
    state_->set_timer();
  }
  state_->thread.join();
}

std::vector<Keyring::Standing> Keyring::standings() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<Standing> standings;
  for (const HeldKey& held : state_->keys) standings.push_back(held.standing());
  return standings;
}

std::optional<Secret> Keyring::value(std::string_view name) const {
  const std::lock_guard lock(state_->mutex);
  const HeldKey* held = state_->find(name);
  if (held == nullptr || held->revoked) return std::nullopt;
  return held->credential.value.clone();
}

std::vector<Watched> Keyring::watched() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<Watched> values;
  for (const HeldKey& held : state_->keys) {
    values.push_back({held.key.name, held.credential.value.clone()});
    for (const Secret& each : held.credential.companions) values.push_back({held.key.name, each.clone()});
    for (const Secret& each : held.replaced) values.push_back({held.key.name, each.clone()});
  }
  return values;
}

Json Keyring::login(std::string_view name, const Json& shape, std::string_view placeholder) const {
  const std::lock_guard lock(state_->mutex);
  const HeldKey* held = state_->find(name);
  return held == nullptr ? Json() : fill_login(shape, placeholder, held->credential, now());
}

std::vector<Keyring::Standing> Keyring::check_revocations() {
  const std::lock_guard lock(state_->mutex);
  if (state_->keys.empty()) return {};
  const auto revocations = load_revocations(state_->host);
  std::vector<Standing> changed;
  for (HeldKey& held : state_->keys) {
    const bool revoked = !revocations || is_revoked(*revocations, held.fingerprint);
    if (std::exchange(held.revoked, revoked) != revoked) changed.push_back(held.standing());
  }
  state_->set_timer();
  return changed;
}

void Keyring::suspect(std::string_view name, Time at) {
  const std::lock_guard lock(state_->mutex);
  HeldKey* held = state_->find(name);
  if (held == nullptr || held->key.source.kind == Source::Kind::variable || at < held->next_suspicion) return;
  held->suspected = true;
  held->next_suspicion = at + suspicion_interval;
  held->credential.renew_at = now();
  state_->set_timer();
}

}  // namespace cofferdam::secrets
