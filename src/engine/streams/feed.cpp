#include "engine/streams/feed.hpp"

#include <algorithm>

namespace cofferdam::engine {

void Feed::add(FeedItem item) {
  constexpr std::size_t most_kept = 4096;
  const std::lock_guard lock(mutex_);
  items_.push_back(std::move(item));
  if (items_.size() > most_kept) {
    items_.pop_front();
    ++first_;
  }
  bell.ring();
}

std::vector<FeedItem> Feed::read(std::uint64_t& next) const {
  const std::lock_guard lock(mutex_);
  const auto skipped = static_cast<std::ptrdiff_t>(std::max(next, first_) - first_);
  next = first_ + items_.size();
  return {items_.begin() + skipped, items_.end()};
}

}  // namespace cofferdam::engine
