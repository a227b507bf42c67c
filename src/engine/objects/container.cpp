#include "engine/objects/container.hpp"

#include <algorithm>
#include <csignal>
#include <thread>
#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "engine/links/ports.hpp"
#include "engine/objects/health.hpp"
#include "engine/objects/launch.hpp"
#include "run/control/control.hpp"
#include "run/control/verbs.hpp"
#include "snapshot/home.hpp"

namespace cofferdam::engine {
namespace {

constexpr int exit_killed = 128 + SIGKILL;
constexpr int exit_never_started = 128;
constexpr int exit_engine_died = 255;

bool wants_restart(const Particulars& container) {
  const Recipe& recipe = container.recipe;
  if (recipe.restart != Restart::on_failure) return recipe.restart != Restart::no;
  return container.exit_code != 0 && (recipe.most_restarts == 0 || container.restarts < recipe.most_restarts);
}

}  // namespace

struct Container::Live {
  std::unique_ptr<ContainerRun> run;
  Variables variables;  ///< Those that the run was not launched with.
  std::shared_ptr<fleet::Command> command;
  std::unique_ptr<Ports> ports;
  std::shared_ptr<void> reaper;
  Interrupt ending;
};

Container::Container(Facilities& facilities, StoredContainer stored)
    : log(fmt::format("{}/containers/{}/log", facilities.setting.folder, stored.id), stored.recipe.log_size),
      facilities_(facilities),
      id_(stored.id),
      now_{std::move(stored)} {
  facilities_.switchboard->enrol(id_, station_of(now_));
  if (!now_.started) return;
  now_.phase = Phase::exited;
  if (now_.finished) return;
  now_.finished = now();
  now_.exit_code = exit_engine_died;
}

std::string Container::folder() const {
  return fmt::format("{}/containers/{}", facilities_.setting.folder, id_);
}

Particulars Container::particulars() const {
  const std::lock_guard lock(mutex_);
  return now_;
}

Status Container::save() const {
  const std::lock_guard in_order(saving_);
  const Json record = peek([](const StoredContainer& stored) { return encode(stored); });
  return storage::write_record(folder() + "/container.json", stored_version, record, Durability::cached);
}

void Container::announce(const std::string& action, Variables attributes) const {
  peek([&](const Particulars& container) {
    attributes.insert({{"name", container.name}, {"image", container.recipe.image}});
    attributes.insert(container.recipe.labels.begin(), container.recipe.labels.end());
  });
  facilities_.feed.add({"container", action, id_, std::move(attributes)});
}

Result<std::shared_ptr<Container::Live>> Container::open_live(const StoredContainer& stored) {
  const Recipe& recipe = stored.recipe;
  Switchboard& switchboard = *facilities_.switchboard;
  auto live = std::make_shared<Live>();
  TRY(log.open());
  taps.hurry(false);
  live->ports = TRY(Ports::bind(recipe.ports, facilities_.setting.parent.get()));
  live->run = TRY(ContainerRun::open(facilities_, stored, false));
  if (facilities_.setting.parent) live->variables = recipe.variables;
  if (recipe.is_reaper) {
    live->reaper = TRY(facilities_.serve_reaper(
        TRY(listen_inside(switchboard.open_socket(*live->run->place), "127.0.0.1", run::engine_link::port))));
    live->variables["DOCKER_HOST"] = fmt::format("tcp://127.0.0.1:{}", run::engine_link::port);
  }
  fleet::Execution first{
      .words = recipe.words(), .variables = live->variables, .streams_input = recipe.open_input};
  if (recipe.terminal) first.terminal = recipe.terminal_size;
  live->command = TRY(live->run->holder->spawn(first));
  live->ports->start(switchboard, *live->run->place);
  return live;
}

Result<std::shared_ptr<Container::Live>> Container::launch() {
  auto live = open_live(particulars());
  {
    const std::lock_guard lock(mutex_);
    now_.error = live ? "" : live.error().message;
    now_.exit_code = live ? 0 : exit_never_started;
    if (live) {
      live_ = *live;
      now_.phase = Phase::running;
      now_.run = live_->run->holder->run();
      now_.started = now();
      now_.finished.reset();
      now_.limit.clear();
      now_.bound = live_->ports->bound();
      now_.health = {.status = now_.recipe.health ? "starting" : ""};
    }
  }
  if (const Status saved = save(); !saved) notice(saved.error().message);
  if (live) {
    announce("start");
  } else {
    log.close();
    taps.end();
  }
  bell.ring();
  return live;
}

Result<bool> Container::start() {
  std::unique_lock turn(turn_);
  {
    const std::lock_guard lock(mutex_);
    if (is_retired_) return conflict("container is marked for removal and cannot be started");
    if (now_.phase == Phase::paused) return conflict("cannot start a paused container, try unpause instead");
    if (now_.is_active()) return false;
    is_stop_wanted_ = false;
    now_.restarts = 0;
  }
  auto live = launch();
  turn.unlock();
  if (!live) {
    if (peek([](const Particulars& container) { return container.recipe.auto_remove; }))
      facilities_.discard(id_);
    return Failure(live.error());
  }
  const Status followed = facilities_.crew.go(
      [self = shared_from_this(), live = *live]() mutable { self->follow(std::move(live)); });
  if (followed) return true;
  {
    const std::lock_guard lock(mutex_);
    is_stop_wanted_ = true;
  }
  kill(**live);
  follow(*live);
  return Failure(followed.error());
}

void Container::check_health(Live& live, const HealthCheck& check) {
  const auto is_paused = [this] {
    return peek([](const Particulars& container) { return container.phase == Phase::paused; });
  };
  watch_health(*live.run->holder, check, live.variables, live.ending, is_paused,
               [this](const Health& health) {
                 std::unique_lock lock(mutex_);
                 const bool is_news = std::exchange(now_.health, health).status != health.status;
                 lock.unlock();
                 if (is_news) announce("health_status: " + health.status);
               });
}

bool Container::follow_once(Live& live) {
  std::thread checks;
  if (auto check = peek([](const Particulars& container) { return container.recipe.health; }))
    checks = std::thread([&, check = *std::move(check)] { check_health(live, check); });
  const auto end = live.command->follow([this](std::string_view stream, std::string_view bytes) {
    log.add(outlet_named(stream), bytes);
    bell.ring();
    taps.add(outlet_named(stream), bytes);
    return Status();
  });
  const int code = end ? end->exit_code : exit_killed;
  live.ending.trigger();
  const std::string undone = live.run->close(code);
  if (checks.joinable()) checks.join();
  live.ports.reset();
  live.reaper.reset();
  log.close();
  std::unique_lock lock(mutex_);
  now_.exit_code = code;
  now_.limit = end ? end->limit : "";
  now_.error = end && !end->stopped.empty() ? end->stopped : undone;
  now_.finished = now();
  now_.bound.clear();
  if (!now_.health.status.empty()) now_.health.status = "unhealthy";
  // A run that an alarm or a limit has ended stays so.
  const bool again = end && end->stopped.empty() && !is_stop_wanted_ && wants_restart(now_);
  lock.unlock();
  if (const Status saved = save(); !saved) notice(saved.error().message);
  announce("die", {{"exitCode", std::to_string(code)}});
  return again;
}

/// A command has ended, or will not start again.
void Container::settle(Phase phase) {
  taps.end();
  const std::lock_guard lock(mutex_);
  if (std::exchange(live_, nullptr)) ++exits_;
  now_.phase = phase;
  changed_.notify_all();
  bell.ring();
}

void Container::follow(std::shared_ptr<Live> live) {
  constexpr Millis first_pause(100);
  for (Millis pause = first_pause; live; pause = std::min<Millis>(pause * 2, std::chrono::minutes(1))) {
    const Deadline lasted(std::chrono::seconds(10));
    if (!follow_once(*std::exchange(live, nullptr))) break;
    settle(Phase::restarting);
    if (lasted.passed()) pause = first_pause;
    {
      std::unique_lock lock(mutex_);
      if (changed_.wait_for(lock, pause, [this] { return is_stop_wanted_; })) break;
      ++now_.restarts;
    }
    const std::lock_guard turn(turn_);
    live = launch().value_or(nullptr);
    std::unique_lock lock(mutex_);
    const bool is_late = live && is_stop_wanted_;
    lock.unlock();
    if (is_late) kill(*live);
  }
  std::unique_lock lock(mutex_);
  const bool is_discarded = now_.recipe.auto_remove && restarting_ == 0;
  lock.unlock();
  settle(Phase::exited);
  if (is_discarded) facilities_.discard(id_);
}

void Container::kill(Live& live) {
  taps.hurry(true);
  live.run->close(exit_killed);
}

bool Container::stop(std::optional<int> signal, std::optional<std::int64_t> seconds) {
  std::unique_lock lock(mutex_);
  if (!now_.is_active()) return false;
  is_stop_wanted_ = true;
  changed_.notify_all();
  const std::shared_ptr<Live> live = live_;
  const std::uint64_t exits = exits_;
  const int number = signal.value_or(now_.recipe.stop_signal);
  const std::int64_t patience = seconds.value_or(now_.recipe.stop_seconds.value_or(10));
  const bool is_paused = now_.phase == Phase::paused;
  const auto has_stopped = [&] { return !now_.is_active() || (exits_ != exits && !is_stop_wanted_); };
  if (live) {
    lock.unlock();
    announce("kill", {{"signal", std::to_string(number)}});
    if (number != SIGKILL) {
      live->command->signal(number, sandbox::protocol::Reach::process);
      if (is_paused) (void)pause(false);
    }
    lock.lock();
    constexpr std::int64_t for_ever = 1 << 30;
    const std::chrono::seconds grace(number == SIGKILL ? 0
                                     : patience < 0    ? for_ever
                                                       : std::min(patience, for_ever));
    if (!changed_.wait_for(lock, grace, has_stopped)) {
      lock.unlock();
      kill(*live);
      lock.lock();
    }
  }
  changed_.wait(lock, has_stopped);
  return true;
}

Status Container::restart(std::optional<int> signal, std::optional<std::int64_t> seconds) {
  std::unique_lock lock(mutex_);
  ++restarting_;
  lock.unlock();
  stop(signal, seconds);
  lock.lock();
  --restarting_;
  lock.unlock();
  TRY(start());
  announce("restart");
  return {};
}

Result<std::shared_ptr<Container::Live>> Container::running() const {
  const std::lock_guard lock(mutex_);
  if (!live_) return conflict("container {} is not running", id_);
  return live_;
}

Status Container::signal(int number) {
  if (number == SIGKILL) return stop(SIGKILL, 0) ? Status() : conflict("container {} is not running", id_);
  TRY(running())->command->signal(number, sandbox::protocol::Reach::process);
  announce("kill", {{"signal", std::to_string(number)}});
  return {};
}

Status Container::pause(bool paused) {
  const std::shared_ptr<Live> live = TRY(running());
  if (peek([](const Particulars& container) { return container.phase == Phase::paused; }) == paused)
    return conflict("container {} is {} paused", id_, paused ? "already" : "not");
  const std::string& run = live->run->holder->run();
  TRY(paused ? run::send_control(facilities_.setting.host, run, run::verbs::Freeze())
             : run::send_control(facilities_.setting.host, run, run::verbs::Thaw()));
  if (const std::lock_guard lock(mutex_); live_ == live) now_.phase = paused ? Phase::paused : Phase::running;
  announce(paused ? "pause" : "unpause");
  return {};
}

Status Container::change(const std::function<Status(Particulars&)>& edit) {
  const std::lock_guard turn(turn_);
  std::unique_lock lock(mutex_);
  if (is_retired_) return conflict("container {} is marked for removal", id_);
  TRY(edit(now_));
  const std::shared_ptr<Live> live = live_;
  Station station = station_of(now_);
  lock.unlock();
  facilities_.switchboard->enrol(id_, station);
  if (live) facilities_.switchboard->change(*live->run->place, std::move(station));
  return save();
}

Status Container::retire(bool force) {
  {
    const std::scoped_lock locks(turn_, mutex_);
    if (now_.is_active() && !force) {
      return conflict(
          "cannot remove container \"/{}\": container is running: stop the container before removing or "
          "force remove",
          now_.name);
    }
    is_retired_ = true;
  }
  stop(SIGKILL, 0);
  return {};
}

Status Container::erase() {
  const std::lock_guard turn(turn_);
  if (is_erased_) return {};
  TRY(snapshot::remove_kept_home(facilities_.setting.account(),
                                 peek([](const Particulars& container) { return container.kept_as(); })));
  TRY(remove_tree(folder()));
  facilities_.switchboard->enrol(id_, std::nullopt);
  announce("destroy");
  taps.end();
  is_erased_ = true;
  return {};
}

void Container::mark_removed() {
  const std::lock_guard lock(mutex_);
  is_removed_ = true;
  bell.ring();
}

std::optional<Container::Exit> Container::wait(Awaited awaited, int caller,
                                               const std::function<void()>& ready) {
  Bell::Listener news(bell);
  std::unique_lock lock(mutex_);
  const std::uint64_t exits = exits_;
  lock.unlock();
  ready();
  do {
    const std::lock_guard looking(mutex_);
    if (is_removed_ || (awaited == Awaited::not_running && !now_.is_active()) ||
        (awaited != Awaited::removed && exits_ != exits))
      return Exit{now_.exit_code, now_.error};
  } while (news.wait(caller));
  return std::nullopt;
}

Result<std::shared_ptr<fleet::Command>> Container::spawn(fleet::Execution execution) {
  const std::shared_ptr<Live> live = TRY(running());
  execution.variables.insert(live->variables.begin(), live->variables.end());
  return live->run->holder->spawn(execution);
}

std::shared_ptr<fleet::Command> Container::command() const {
  const std::lock_guard lock(mutex_);
  return live_ ? live_->command : nullptr;
}

Status Container::use_files(const std::function<Status(fleet::Holder&)>& work) {
  std::unique_lock turn(turn_);
  std::unique_lock lock(mutex_);
  if (is_retired_) return no_such("container", id_);
  if (live_ && live_->ending.triggered()) changed_.wait(lock, [this] { return !live_; });
  const std::shared_ptr<Live> live = live_;
  const Particulars stored = now_;
  lock.unlock();
  if (!live) return work(*TRY(ContainerRun::open(facilities_, stored, true))->holder);
  turn.unlock();
  return work(*live->run->holder);
}

}  // namespace cofferdam::engine
