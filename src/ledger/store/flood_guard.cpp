#include "ledger/store/flood_guard.hpp"

#include <algorithm>

#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/run.hpp"
#include "ledger/events/secret.hpp"
#include "ledger/events/signing.hpp"

namespace cofferdam::ledger {
namespace {

constexpr std::size_t kibibyte = 1024;

/// Traffic, whose repeats say nothing new. The order of other events matters.
bool merges_with_its_like(const Event& event) {
  return event.is<events::Dns>() || event.is<events::Connection>() || event.is<events::Request>() ||
         event.kind().starts_with("secret.");
}

/// What the supervisor itself decides, and requests that changed something with a credential, are always
/// kept.
bool is_always_kept(const Event& event) {
  if (const auto request = event.as<events::Request>()) {
    return request->decision == events::Decision::allow && !request->secret.empty() &&
           request->method != "GET" && request->method != "HEAD";
  }
  return event.kind().starts_with("run.") || event.is<events::Probe>() || event.is<events::Gate>() ||
         event.is<events::Policy>() || event.is<events::Routes>() || event.is<events::GitSigned>() ||
         event.is<events::SecretDeclared>() || event.is<events::SecretReadable>() ||
         event.is<events::SecretCoverage>();
}

}  // namespace

bool FloodGuard::Budget::spend(double cost, Time time) {
  const double seconds = std::max(0.0, std::chrono::duration<double>(time - updated_).count());
  left_ = std::min(burst, left_ + seconds * refill_per_second);
  updated_ = std::max(updated_, time);
  if (left_ < 1) return false;
  left_ -= cost;
  return true;
}

bool FloodGuard::Allowance::spend(std::size_t size, Time time, bool is_first) {
  const std::size_t cost = 1 + size / kibibyte;
  return usual.spend(static_cast<double>(cost), time) ||
         (is_first && reserve.spend(static_cast<double>(cost), time));
}

FloodGuard::Kept FloodGuard::add(Event event) {
  std::string likeness = event.likeness();
  const bool merges = merges_with_its_like(event);
  if (const auto alike = merges ? alike_.find(likeness) : alike_.end(); alike != alike_.end()) {
    Event& earlier = waiting_[alike->second];
    earlier.set_count(earlier.count() + event.count());
    return Kept::whole;
  }
  const Kept kept =
      is_always_kept(event) ? Kept::whole : find_room(event, likeness.size() - event.kind().size());
  if (kept == Kept::counted) return kept;
  if (merges && kept == Kept::whole) alike_[std::move(likeness)] = waiting_.size();
  waiting_.push_back(std::move(event));
  return kept;
}

FloodGuard::Kept FloodGuard::find_room(Event& event, std::size_t size) {
  events::Gist gist = event.gist();
  Account& account = accounts_[{event.kind(), gist.sort}];
  const bool is_first = !account.known.contains(gist.subject);
  Kept kept = Kept::whole;
  if (size >= kibibyte && !account.large.spend(size, event.time, is_first)) {
    event.abridge(kibibyte - 1);
    kept = Kept::abridged;
  }
  // Abridging bounds the size, so it costs what a small event does.
  if ((size < kibibyte || kept == Kept::abridged) && !account.small.spend(0, event.time, is_first)) {
    count(event, std::move(gist));
    return Kept::counted;
  }
  if (is_first && account.known.size() < most_subjects_known) account.known.insert(std::move(gist.subject));
  return kept;
}

void FloodGuard::count(const Event& event, events::Gist gist) {
  auto& by_subject = counts_[{event.kind(), gist.sort}];
  if (by_subject.size() >= most_subjects_counted && !by_subject.contains(gist.subject)) gist.subject = {};
  if (const auto counted = by_subject.find(gist.subject); counted != by_subject.end()) {
    counted->second.set_count(counted->second.count() + event.count());
  } else {
    by_subject.emplace(gist.subject,
                       Event(event.run, events::Entry::fold(event.kind(), gist, event.count()), event.time));
  }
}

std::vector<Event> FloodGuard::take(bool with_counts) {
  std::vector<Event> taken = std::exchange(waiting_, {});
  alike_.clear();
  if (!with_counts) return taken;
  for (auto& [sort, by_subject] : std::exchange(counts_, {})) {
    for (auto& [subject, event] : by_subject) taken.push_back(std::move(event));
  }
  return taken;
}

}  // namespace cofferdam::ledger
