#include "broker/state/journal.hpp"

namespace cofferdam::broker {
namespace {

constexpr Millis journal_delay{100};
constexpr std::size_t crowded_batch = 2000;
constexpr std::size_t clipped_size = 2048;

}  // namespace

std::string clip(std::string_view text) {
  return text.size() <= clipped_size ? std::string(text) : fmt::format("{}...", text.substr(0, clipped_size));
}

void Journal::note(events::Entry event) {
  key_ = event.kind();
  for (const auto& [name, value] : event.fields().members()) {
    key_.append(1, '\0').append(name).append(1, '\0').append(value.text()).append(value.number_text());
    if (!value.is_string() && !value.is_number()) key_ += value.dump();
  }
  if (const auto found = places_.find(key_); found != places_.end()) {
    ++entries_[found->second].count;
    return;
  }
  if (entries_.empty()) set_timer(journal_delay);
  places_.emplace(key_, entries_.size());
  entries_.push_back({std::move(event), 1});
}

Journal::Ticket Journal::commit(Task& waiter) {
  if (!is_rehearsing_ || is_crowded()) return hurry(waiter);
  waiter.wake();
  return 0;
}

Journal::Ticket Journal::hurry(Task& waiter) {
  if (entries_.empty()) {
    if (sent_ > written_) waiting_sent_.push_back(waiter.weak_from_this());
    return sent_;
  }
  waiting_.push_back(waiter.weak_from_this());
  wake();
  return sent_ + 1;
}

bool Journal::is_crowded() const {
  return entries_.size() >= crowded_batch;
}

void Journal::acknowledge() {
  written_ = sent_;
  for (const auto& waiter : std::exchange(waiting_sent_, {})) broker::wake(waiter);
  wake();
}

void Journal::run() {
  if (sent_ > written_ || entries_.empty() || (waiting_.empty() && !timer_passed())) return;
  protocol::Batch batch;
  for (Entry& entry : std::exchange(entries_, {})) {
    if (entry.count > 1) entry.event.set_count(entry.count);
    batch.events.push_back({entry.event.kind(), entry.event.fields()});
  }
  places_.clear();
  clear_timer();
  waiting_sent_ = std::exchange(waiting_, {});
  ++sent_;
  send_(batch);
}

}  // namespace cofferdam::broker
