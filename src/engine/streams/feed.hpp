// Docker's own events, which its clients follow. The evidence is in the ledger.
#pragma once

#include <deque>
#include <string>
#include <vector>
#include "base/os/environment.hpp"
#include "engine/streams/bell.hpp"

namespace cofferdam::engine {

struct FeedItem {
  std::string type;  ///< "container", "image", "network" or "volume".
  std::string action;
  std::string id;
  Variables attributes;
  Time time = now();
};

/// Thread-safe. It keeps the latest items.
class Feed {
 public:
  void add(FeedItem item);
  /// The items from the number `next` on, which is moved past them.
  std::vector<FeedItem> read(std::uint64_t& next) const;

  Bell bell;

 private:
  mutable std::mutex mutex_;
  std::deque<FeedItem> items_;
  std::uint64_t first_ = 0;
};

}  // namespace cofferdam::engine
