// Gets alerts to their contacts: queues each, sends it to all of them at once, and tries again.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "alerts/alert.hpp"
#include "alerts/message.hpp"
#include "alerts/queue.hpp"
#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "ledger/events/entry.hpp"

namespace cofferdam::alerts {

/// Thread-safe. It has no thread until it has something to deliver. Delivery is at least once: a receiver
/// tells a repeat by its id.
class Dispatcher {
 public:
  /// Takes `alert.raised`, `alert.delivered` and `alert.failed` for the ledger. Called from any thread.
  using Journal = std::function<void(const Alert&, const events::Entry&)>;

  static constexpr int test_attempts = 3;
  static constexpr Millis first_pause{200};  ///< Doubles after each failure.
  static constexpr Millis longest_pause{60000};

  /// `run` is the one under which `journal` records, if that is not each alert's own.
  Dispatcher(Environment host, Journal journal, std::string run = "", Millis max_pause = longest_pause);
  Dispatcher(const Dispatcher&) = delete;
  ~Dispatcher();

  /// Queues `alert` and returns. Delivery is tried until `close`, even if queueing failed, which is the
  /// error.
  Status raise(const Alert& alert);
  /// Does all that `raise` does short of sending and keeping the alert.
  [[nodiscard]] Status rehearse(const Alert& alert) const;
  /// Sends a test alert, and returns it once each contact has it or has failed `test_attempts` times. Its
  /// incidents are resolved at once, unless it `awaits_person` and was delivered: then see `settle`.
  Result<Alert> test(const Alert& alert, bool awaits_person = false);
  /// Resolves the incidents of a test that nobody waits for any more.
  void settle(const Alert& test) const;
  /// Starts one more attempt at each alert that earlier runs left undelivered, or whose escalation is
  /// overdue.
  Status resume();
  /// Sends the alert on to the contacts whose turn has come, until `close`.
  Status escalate(const std::string& id);

  /// Lets retries go on for at most `grace`, waits for the attempts under way, and returns the real alerts
  /// that somebody still lacks. They stay queued.
  std::vector<Alert> close(Millis grace);

 private:
  Result<Alert> promote_due_contacts(const std::string& id);
  /// `attempts` of 0 means no limit.
  void start(const Alert& alert, int attempts);
  void deliver(const Alert& alert, std::size_t index, int attempts);
  Sent attempt(const Alert& alert, std::size_t index);

  Environment host_;
  Journal journal_;
  Queue queue_;
  std::string run_;
  Millis max_pause_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Alert> alerts_;  ///< As far as this process got with each.
  std::map<std::string, int> working_;   ///< Threads at work on an alert; no entry for none.
  std::vector<std::thread> threads_;
  bool closed_ = false;
};

/// A test alert. `reason` says why somebody is getting it.
Alert make_test_alert(std::string run, std::string_view reason, const std::vector<Contact>& contacts);

/// Waits until somebody has acknowledged the alert. False if `timeout` passed first.
Result<bool> await_acknowledgement(const Queue& queue, const std::string& id, Millis timeout);

}  // namespace cofferdam::alerts
