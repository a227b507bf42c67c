#include "gateway/gateway.hpp"

#include <atomic>
#include <condition_variable>
#include <thread>

#include "base/text/text.hpp"
#include "base/worker/worker.hpp"
#include "gateway/front/job.hpp"
#include "gateway/link/note_queue.hpp"
#include "gateway/warden.hpp"

namespace cofferdam::gateway {
namespace {

COFFERDAM_WORKER gateway_job{"cofferdam-mcp", serve_as_gateway};

/// While calls come, notes wait this long, where a crash of the worker does not lose them.
/// Being woken for each would take a processor from the client or the server.
constexpr Millis pause_between_notes{5};
constexpr Millis time_to_end_sessions{30'000};

}  // namespace

class Gateway::State {
 public:
  State(Services services, Setup& setup, std::shared_ptr<ChangeCount> count, Pipe ended)
      : authority(services.authority),
        changes(std::move(count)),
        ended_pipe(std::move(ended)),
        lost_(std::move(setup.lost)),
        warden_(std::in_place, std::move(services), std::move(setup.hook), changes) {}

  Status open(const Setup& setup) {
    for (std::size_t place = 0; place < setup.serve.servers.size(); ++place) {
      TRY(warden_->add_server(setup.serve.servers[place],
                              setup.serve.remote ? ServerStarter() : setup.starters.at(place)));
    }
    authority.on_new_snapshot([count = changes] { count->raise(); });
    TRY(start_worker(setup));
    reader_ = std::thread([this] { read_notes(); });
    std::unique_lock lock(mutex_);
    progressed_.wait(lock, [this] { return ready_ || outcome_; });
    if (ready_) return {};
    return *outcome_ ? fail("the gateway did not start") : *outcome_;
  }

  void announce_tools_changed() {
    if (!closing_) (void)worker_->call(protocol::Announce(), {}, std::nullopt);
  }

  Status close() {
    const std::lock_guard once(closing_mutex_);
    if (closing_.exchange(true) || !reader_.joinable()) return outcome_.value_or(Status());
    authority.close();
    // On a thread, since an announcement to a client that does not read holds up every order.
    const std::jthread stopper([this] { (void)worker_->call(protocol::Stop()); });
    std::unique_lock lock(mutex_);
    if (!progressed_.wait_for(lock, time_to_end_sessions, [this] { return outcome_.has_value(); }))
      outcome_.emplace();
    lock.unlock();
    (void)worker_->give_up({"the gateway has closed"});
    reader_.join();
    // No line can be added now, as all notes have been read.
    lines_.clear();
    warden_.reset();
    return *outcome_;
  }

  authority::Authority& authority;
  const std::shared_ptr<ChangeCount> changes;
  Pipe ended_pipe;

 private:
  Status start_worker(const Setup& setup) {
    worker_ = TRY(Worker::start(gateway_job,
                                {.grants = setup.certificates, .network = setup.serve.remote.has_value()}));
    auto [ours, theirs] = TRY(Channel::make_pair());
    notes_ = std::move(ours);
    queue_ = TRY(NoteQueue::make());
    std::vector<int> descriptors = {theirs.fd(), changes->fd(), queue_->fd()};
    descriptors.insert(descriptors.end(), setup.ends.begin(), setup.ends.end());
    TRY(worker_->call(setup.serve, descriptors));
    return {};
  }

  void read_notes() {
    for (;;) {
      if (may_sleep()) wait_readable(notes_.fd(), std::nullopt);
      if (!take_waiting_notes()) return;
      std::this_thread::sleep_for(pause_between_notes);
    }
  }

  bool may_sleep() {
    const std::lock_guard lock(notes_mutex_);
    // The worker would only have to wake it again.
    return !std::exchange(had_queued_, false) && queue_->fall_asleep();
  }

  /// False once there will be no more.
  bool take_waiting_notes() {
    const std::lock_guard lock(notes_mutex_);
    for (bool has_note = true; has_note && !notes_ended_;) {
      // Asked first, so that all that was queued before a note, or before the worker's end, is taken before
      // it.
      has_note = wait_readable(notes_.fd(), Millis(0));
      Status taken = take_queued();
      if (taken && has_note) taken = take_note();
      if (taken) continue;
      notes_ended_ = true;
      lose(taken.error());
    }
    return !notes_ended_;
  }

  Status take_queued() {
    while (const std::optional<std::string> text = TRY(queue_->pop())) {
      had_queued_ = true;
      const auto note =
          TRY(decode_message<protocol::QueuedNote>(Message{TRY(parse_json(*text, {.max_depth = 256}))}));
      TRY(std::visit([this](const auto& kind) { return warden_->take(kind); }, note.body));
    }
    return {};
  }

  Status take_note() {
    auto note = TRY(take<protocol::Note>(notes_));
    return std::visit(Overloaded{[&](const protocol::NewLine&) { return add_line(note.descriptors); },
                                 [](const protocol::Queued&) { return Status(); },
                                 [&](const protocol::Ready&) { return become_ready(); },
                                 [&](const protocol::Ended& ended) { return take_end(ended); },
                                 [&](const auto& other) { return warden_->take(other); }},
                      note.body);
  }

  Status add_line(std::vector<Fd>& ends) {
    if (ends.size() != 1 || lines_.size() >= protocol::max_lines) return fail("it opened too many lines");
    lines_.emplace_back([this, line = Channel(std::move(ends[0]))] {
      const Status served =
          serve_requests<protocol::Request>(line, [this](const auto& request, const auto& given) {
            take_waiting_notes();
            if constexpr (requires { warden_->answer(request, given); }) {
              return warden_->answer(request, given);
            } else {
              return warden_->answer(request);
            }
          });
      if (!served) lose(served.error());
    });
    return {};
  }

  Status become_ready() {
    const std::lock_guard lock(mutex_);
    ready_ = true;
    progressed_.notify_all();
    return {};
  }

  Status take_end(const protocol::Ended& ended) {
    const Fault fault = ended.bad_input ? Fault::bad_input : Fault::no_answer;
    const bool is_first =
        conclude(ended.error ? Failure(Error{printable_lines(*ended.error), fault}) : Status());
    if (is_first && ready_ && !closing_ && lost_) lost_({"the gateway ended before its run"});
    return {};
  }

  void lose(const Error& cause) {
    const Error error{worker_->give_up(cause).error().message + ", so no tool can be called; start again"};
    if (conclude(Failure(error)) && lost_) lost_(error);
  }

  /// False if the outcome was known already.
  bool conclude(Status outcome) {
    const std::lock_guard lock(mutex_);
    if (outcome_) return false;
    outcome_ = std::move(outcome);
    ended_pipe.write.reset();
    progressed_.notify_all();
    return true;
  }

  const std::function<void(Error)> lost_;
  std::optional<Warden> warden_;
  std::unique_ptr<Worker> worker_;
  std::mutex closing_mutex_;
  std::atomic<bool> closing_ = false;
  std::atomic<bool> ready_ = false;

  std::mutex notes_mutex_;
  Channel notes_;
  std::unique_ptr<NoteQueue> queue_;
  bool had_queued_ = false;
  bool notes_ended_ = false;
  std::vector<std::jthread> lines_;
  std::thread reader_;

  std::mutex mutex_;  ///< Taken last.
  std::condition_variable progressed_;
  std::optional<Status> outcome_;
};

Gateway::Gateway(std::unique_ptr<State> state) : state_(std::move(state)) {}

Gateway::~Gateway() {
  (void)close();
}

Result<std::unique_ptr<Gateway>> Gateway::start(Services services, Setup setup) {
  std::unique_ptr<Gateway> gateway(new Gateway(
      std::make_unique<State>(std::move(services), setup, TRY(ChangeCount::make()), TRY(make_pipe()))));
  TRY(gateway->state_->open(setup));
  return gateway;
}

void Gateway::announce_tools_changed() {
  state_->announce_tools_changed();
}

std::function<void()> Gateway::secrets_listener() const {
  return [count = state_->changes] { count->raise(); };
}

int Gateway::ended_fd() const {
  return state_->ended_pipe.read.get();
}

Status Gateway::close() {
  return state_->close();
}

}  // namespace cofferdam::gateway
