#include "ledger/store/recorder.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "ledger/store/flood_guard.hpp"

namespace cofferdam::ledger {
namespace {

constexpr Millis batch_interval(200);
constexpr Millis count_interval(1000);

}  // namespace

struct Recorder::State {
  std::string folder;
  std::function<void(const Error&)> on_failure;

  std::mutex
      writing;  // Taken before `queueing`, and held for a whole write so that batches keep their order.
  std::optional<Ledger> ledger;
  std::optional<Error> failure;
  Deadline next_counts{Millis(0)};

  std::mutex queueing;
  std::condition_variable changed;
  FloodGuard queue;
  bool worth_a_sync = false;
  bool closing = false;
  std::thread writer;

  Status write(bool opening, bool everything) {
    std::unique_lock lock(writing);
    if (failure) return Failure(*failure);
    const Status written = write_locked(opening, everything);
    if (written) return {};
    failure = written.error();
    lock.unlock();
    if (on_failure) on_failure(written.error());
    return written;
  }

  Status write_locked(bool opening, bool everything) {
    if (!ledger && !opening) return {};
    if (!ledger) ledger.emplace(TRY(Ledger::open(folder)));
    const bool with_counts = everything || next_counts.passed();
    if (with_counts) next_counts = Deadline(count_interval);
    std::unique_lock lock(queueing);
    const std::vector<Event> events = queue.take(with_counts);
    lock.unlock();
    return ledger->append(events);
  }

  void write_in_background() {
    ledger->shorten_log();
    std::unique_lock lock(queueing);
    while (true) {
      changed.wait(lock, [&] { return closing || !queue.empty(); });
      if (changed.wait_for(lock, batch_interval, [&] { return closing; })) return;
      lock.unlock();
      if (!write(false, false)) return;
      lock.lock();
    }
  }

  void stop_writer() {
    {
      const std::lock_guard lock(queueing);
      closing = true;
    }
    changed.notify_all();
    if (writer.joinable()) writer.join();
  }
};

Recorder::Recorder(std::string state, std::function<void(const Error&)> on_failure)
    : state_(std::make_unique<State>()) {
  state_->folder = std::move(state);
  state_->on_failure = std::move(on_failure);
}

Recorder::~Recorder() {
  state_->stop_writer();
}

Status Recorder::open() {
  TRY(state_->write(true, false));
  if (!state_->writer.joinable())
    state_->writer = std::thread([state = state_.get()] { state->write_in_background(); });
  return {};
}

void Recorder::add(Event event) {
  const std::lock_guard lock(state_->queueing);
  if (!state_->worth_a_sync) {
    const events::Gist::Sort sort = event.gist().sort;
    state_->worth_a_sync = sort.decision == events::Decision::deny || !sort.secret.empty();
  }
  if (state_->queue.empty()) state_->changed.notify_all();
  state_->queue.add(std::move(event));
}

Status Recorder::flush() {
  return state_->write(false, false);
}

Status Recorder::close() {
  state_->stop_writer();
  TRY(state_->write(true, true));
  return state_->worth_a_sync ? state_->ledger->sync() : Status();
}

}  // namespace cofferdam::ledger
