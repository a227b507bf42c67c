#include "assess/report/timeline.hpp"

#include <optional>

#include "assess/report/sentences.hpp"
#include "base/text/text.hpp"
#include "ledger/events/activity.hpp"
#include "ledger/events/alert.hpp"
#include "ledger/events/assessment.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/run.hpp"

namespace cofferdam::assess {
namespace {

bool is_alarming(const ledger::Event& event) {
  if (!event.fault().empty()) return true;
  if (const auto gate = event.as<events::Gate>()) return !gate->ok;
  if (const auto drill = event.as<events::Drill>()) return !drill->ok;
  if (const auto alert = event.as<events::AlertRaised>()) return !alert->test;
  if (event.is<events::SecretSent>()) return event.gist().sort.approved != true;
  if (event.is<events::SecretUsed>()) return event.gist().sort.by == name_of(events::User::agent);
  return event.is<events::Canary>() || event.is<events::SecretSeen>() || event.is<events::RunStop>() ||
         event.is<events::RunFreeze>() || event.is<events::AlertFailed>();
}

Tone tone_of(const ledger::Event& event) {
  if (is_alarming(event)) return Tone::alarm;
  const auto decision = event.decision();
  if (decision == events::Decision::deny) return Tone::refused;
  return decision == events::Decision::allow || event.is<events::CallResult>() ? Tone::allowed : Tone::note;
}

/// These have sections of their own, or repeat the request beside them.
bool is_shown_elsewhere(const ledger::Event& event) {
  if (!event.fault().empty()) return false;
  return event.is<events::Probe>() || event.is<events::RunSummary>() || event.is<events::ModelUsage>() ||
         event.is<events::SecretDeclared>() || event.is<events::SecretCoverage>() ||
         (event.is<events::SecretUsed>() && event.gist().sort.by == name_of(events::User::broker)) ||
         (event.is<events::Dns>() && event.decision() == events::Decision::allow);
}

}  // namespace

Timeline build_timeline(const std::vector<ledger::Event>& events) {
  std::vector<TimelineRow> all;
  std::string latest;
  for (const ledger::Event& event : events) {
    if (is_shown_elsewhere(event)) continue;
    // Their words may be equal though the events are not, since words are cut and leave fields out.
    std::string likeness = event.likeness();
    if (likeness == latest) {
      all.back().count += event.count();
      continue;
    }
    latest = std::move(likeness);
    all.push_back({event.time, event.time - events.front().time, event.kind(), tone_of(event),
                   event_in_words(event), event.count()});
  }

  std::vector<bool> kept(all.size());
  std::size_t room = max_timeline_rows;
  for (const Tone tone : {Tone::alarm, Tone::refused, Tone::note, Tone::allowed}) {
    for (std::size_t index = 0; index < all.size() && room > 0; ++index) {
      if (all[index].tone != tone) continue;
      kept[index] = true;
      --room;
    }
  }

  Timeline timeline;
  for (std::size_t index = 0; index < all.size(); ++index) {
    if (kept[index]) timeline.rows.push_back(std::move(all[index]));
  }
  timeline.omitted = all.size() - timeline.rows.size();
  return timeline;
}

}  // namespace cofferdam::assess
