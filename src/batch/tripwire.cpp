#include "batch/tripwire.hpp"

#include "base/os/side_by_side.hpp"
#include "base/text/text.hpp"
#include "run/control/control.hpp"
#include "run/control/verbs.hpp"

namespace cofferdam::batch {

Tripwire::Tripwire(std::optional<events::Verdict> threshold, const Environment& host)
    : threshold_(threshold), host_(host) {
  if (!threshold_) return;
  thread_ = std::thread([this] {
    constexpr std::size_t stops_at_once = 64;
    const Status followed = follow();
    std::vector<std::string> runs;
    {
      const std::scoped_lock lock(mutex_);
      if (!followed) trip("its runs cannot be watched: " + followed.error().message);
      for (const auto& [run, ignored] : live_) runs.push_back(run);
    }
    // One that does not answer has ended already.
    const run::verbs::Stop order{"the batch was stopped: " + cause()};
    side_by_side(runs.size(), stops_at_once,
                 [&](std::size_t index) { (void)run::send_control(host_, runs[index], order); });
  });
}

Tripwire::~Tripwire() {
  closing_.trigger();
  if (thread_.joinable()) thread_.join();
}

Status Tripwire::follow() {
  const ledger::Ledger ledger = TRY(ledger::Ledger::open(host_.state));
  while (closing_.sleep(Millis(100))) {
    const std::scoped_lock lock(mutex_);
    for (auto& entry : live_) {
      Followed& followed = entry.second;
      TRY(ledger.each({.run = entry.first, .after = followed.after}, [&](const ledger::Event& event) {
        followed.after = event.sequence;
        followed.account.add(event);
      }));
      if (!followed.account.start) continue;
      const ledger::Concern gravest = followed.account.verdict() == events::Verdict::clean
                                          ? ledger::Concern()
                                          : followed.account.concerns().front();
      weigh(followed.job, gravest.verdict, gravest.what);
    }
  }
  return {};
}

void Tripwire::trip(std::string cause) {
  if (cause_.empty()) cause_ = std::move(cause);
  closing_.trigger();
}

void Tripwire::weigh(const std::string& job, events::Verdict verdict, const std::string& reason) {
  if (!threshold_ || verdict < *threshold_ || !cause_.empty()) return;
  culprit_ = job;
  trip(fmt::format("job `{}` {}", printable(job), reason));
}

Status Tripwire::enter(const Job& job, const std::string& run) {
  const std::scoped_lock lock(mutex_);
  if (!cause_.empty()) return refuse("the batch was stopped: {}", cause_);
  live_[run].job = job.name();
  return {};
}

bool Tripwire::leave(const Job& job, const JobResult& result) {
  const std::scoped_lock lock(mutex_);
  live_.erase(result.run);
  weigh(job.name(), result.verdict.value_or(events::Verdict::clean), result.reason);
  return cause_.empty() || job.name() == culprit_ || result.error.empty();
}

std::string Tripwire::cause() const {
  const std::scoped_lock lock(mutex_);
  return cause_;
}

}  // namespace cofferdam::batch
