#include "alerts/escalation.hpp"

#include <thread>
#include "base/os/process.hpp"

namespace cofferdam::alerts {

Status start_escalation_watch(const std::string& id, const Environment& host) {
  Child starter = TRY(Child::start({.command = {own_program, "alert", "watch", id, "--detach"},
                                    .variables = host.variables,
                                    .directory = "/",
                                    .descriptors = {-1, -1, -1}}));
  if (const ExitStatus status = starter.wait(); !status.ok())
    return fail("alert {} will escalate only at `cofferdam alert retry`: its watch {}", id,
                status.describe());
  return {};
}

Status watch_for_escalation(const std::string& id, const Queue& queue, Dispatcher& dispatcher) {
  constexpr Millis look_interval{500};
  Deadline patience(std::chrono::hours(1));
  for (;; std::this_thread::sleep_for(look_interval)) {
    const Alert alert = TRY(queue.find(id));
    const std::optional<Time> next = alert.next_escalation();
    if (alert.acknowledged || (!next && (alert.is_delivered() || patience.passed()))) return {};
    if (!next || *next > now()) continue;
    TRY(dispatcher.escalate(alert.id));
    patience = Deadline(std::chrono::hours(1));
  }
}

}  // namespace cofferdam::alerts
