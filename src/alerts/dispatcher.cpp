#include "alerts/dispatcher.hpp"

#include <algorithm>
#include <tuple>

#include "alerts/escalation.hpp"
#include "alerts/incident.hpp"
#include "base/text/text.hpp"
#include "ledger/events/alert.hpp"

namespace cofferdam::alerts {
namespace {

/// Each costs a thread; a longer backlog is worked off over several runs or retries.
constexpr std::size_t max_resumed_alerts = 64;

events::AlertRaised raising_of(const Alert& alert) {
  return {alert.id, alert.cause, alert.is_test(), alert.summary};
}

}  // namespace

Dispatcher::Dispatcher(Environment host, Journal journal, std::string run, Millis max_pause)
    : host_(std::move(host)),
      journal_(std::move(journal)),
      queue_(host_.state),
      run_(std::move(run)),
      max_pause_(max_pause) {}

Dispatcher::~Dispatcher() {
  close(Millis(0));
}

Status Dispatcher::raise(const Alert& alert) {
  Status queued = queue_.add(alert);
  journal_(alert, raising_of(alert));
  start(alert, 0);
  return queued && alert.next_escalation() ? start_escalation_watch(alert.id, host_) : queued;
}

Status Dispatcher::rehearse(const Alert& alert) const {
  TRY(queue_.check_writable());
  for (const Delivery& delivery : alert.deliveries) {
    const auto message = compose(alert, delivery.contact, host_);
    if (!message) return Failure(message.error().within(printable(delivery.contact.name)));
  }
  return {};
}

Result<Alert> Dispatcher::test(const Alert& alert, bool awaits_person) {
  TRY(queue_.add(alert));
  journal_(alert, raising_of(alert));
  start(alert, test_attempts);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !working_.contains(alert.id); });
  Alert outcome = alerts_[alert.id];
  lock.unlock();
  if (!awaits_person || !outcome.is_delivered()) settle(outcome);
  return outcome;
}

void Dispatcher::settle(const Alert& test) const {
  settle_incidents(test, host_);
}

Status Dispatcher::resume() {
  std::vector<std::string> ids = TRY(queue_.pending());
  ids.resize(std::min(ids.size(), max_resumed_alerts));
  Status all;
  for (const std::string& id : ids) {
    const Result<Alert> alert = promote_due_contacts(id);
    if (!alert)
      all = Failure(alert.error());
    else if (!alert->is_delivered())
      start(*alert, 1);
  }
  return all;
}

Status Dispatcher::escalate(const std::string& id) {
  start(TRY(promote_due_contacts(id)), 0);
  return {};
}

Result<Alert> Dispatcher::promote_due_contacts(const std::string& id) {
  Alert alert = TRY(queue_.find(id));
  const Time time = now();
  if (alert.next_escalation().value_or(Time::max()) > time) return alert;
  std::vector<std::string> promoted;
  alert = TRY(queue_.update(id, [&](Alert& stored) {
    for (Delivery& delivery : stored.deliveries) {
      if (!delivery.standing_by || stored.acknowledged || stored.time + delivery.contact.after > time)
        continue;
      delivery.standing_by = false;
      promoted.push_back(delivery.contact.name);
    }
  }));
  for (const std::string& contact : promoted) journal_(alert, events::AlertEscalated{id, contact});
  return alert;
}

void Dispatcher::start(const Alert& alert, int attempts) {
  const std::scoped_lock lock(mutex_);
  alerts_[alert.id] = alert;
  for (std::size_t index = 0; index < alert.deliveries.size() && !closed_; ++index) {
    if (!alert.deliveries[index].is_owed()) continue;
    ++working_[alert.id];
    // A thread for each contact, so that one that hangs delays no other.
    threads_.emplace_back([this, alert, index, attempts] {
      deliver(alert, index, attempts);
      const std::scoped_lock finished(mutex_);
      if (--working_[alert.id] == 0) working_.erase(alert.id);
      changed_.notify_all();
    });
  }
}

void Dispatcher::deliver(const Alert& alert, std::size_t index, int attempts) {
  // Only a rival stops us. If the queue itself is broken, sending twice is better than never.
  const Result<Fd> claim = queue_.claim(alert.id, index);
  const Result<Alert> stored = queue_.find(alert.id);
  if ((!claim && claim.error().fault == Fault::refused) ||
      (stored && index < stored->deliveries.size() && stored->deliveries[index].delivered)) {
    const std::scoped_lock lock(mutex_);
    alerts_[alert.id].deliveries[index].delivered = now();
    return;
  }
  Millis pause = first_pause;
  for (int made = 1;; ++made) {
    const Sent sent = attempt(alert, index);
    if (sent.status || sent.is_final || made == attempts) return;
    // Somebody is waiting for the outcome of a limited number of attempts.
    if (attempts != 0 && sent.wait > longest_pause) return;
    std::unique_lock lock(mutex_);
    if (changed_.wait_for(lock, std::max(pause, sent.wait), [&] { return closed_; })) return;
    pause = std::min(pause * 2, max_pause_);
  }
}

Sent Dispatcher::attempt(const Alert& alert, std::size_t index) {
  const Contact& contact = alert.deliveries[index].contact;
  Sent outcome = send(alert, contact, host_);
  const Status& sent = outcome.status;
  const auto note = [&](Alert& changed) {
    Delivery& delivery = changed.deliveries.at(index);
    ++delivery.attempts;
    delivery.error = sent ? "" : sent.error().message;
    if (sent) delivery.delivered = now();
  };
  // If this fails, the worst that follows is a second delivery.
  std::ignore = queue_.update(alert.id, note);

  std::unique_lock lock(mutex_);
  note(alerts_[alert.id]);
  const bool first = alerts_[alert.id].deliveries[index].attempts == 1;
  lock.unlock();
  const std::string channel(name_of(contact.medium));
  const auto raised_in = run_.empty() || run_ == alert.run ? std::nullopt : std::optional(alert.run);
  if (sent) {
    journal_(alert, events::AlertDelivered{alert.id, contact.name, channel, alert.is_test(), raised_in});
  } else if (first) {
    journal_(alert, events::AlertFailed{alert.id, contact.name, channel, alert.is_test(),
                                        sent.error().message, raised_in});
  }
  return outcome;
}

std::vector<Alert> Dispatcher::close(Millis grace) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, grace, [&] { return working_.empty(); });
  closed_ = true;
  changed_.notify_all();
  std::vector<std::thread> threads = std::exchange(threads_, {});
  lock.unlock();
  for (std::thread& thread : threads) thread.join();

  lock.lock();
  std::vector<Alert> undelivered;
  for (const auto& [id, alert] : alerts_) {
    if (!alert.is_test() && !alert.is_delivered()) undelivered.push_back(alert);
  }
  return undelivered;
}

Alert make_test_alert(std::string run, std::string_view reason, const std::vector<Contact>& contacts) {
  return Alert::make(std::move(run), "test", fmt::format("This is a test of Cofferdam's alerts: {}.", reason),
                     Json::object(), contacts);
}

Result<bool> await_acknowledgement(const Queue& queue, const std::string& id, Millis timeout) {
  for (const Deadline deadline(timeout); !TRY(queue.find(id)).acknowledged;) {
    if (deadline.passed()) return false;
    std::this_thread::sleep_for(std::min(deadline.remaining(), Millis(100)));
  }
  return true;
}

}  // namespace cofferdam::alerts
