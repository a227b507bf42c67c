// The broker's events, on their way to the ledger. One batch is under way at a time, so a burst shares one
// write, and equal events in a batch are folded into one with a count.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "broker/io/loop.hpp"
#include "broker/terms/protocol.hpp"
#include "ledger/events/entry.hpp"

namespace cofferdam::broker {

/// Text that a client chose, cut to the size that the ledger keeps.
std::string clip(std::string_view text);

class Journal final : public Task {
 public:
  /// The number of a batch. Zero is always written.
  using Ticket = std::uint64_t;

  /// `acknowledge` must follow each `send`.
  Journal(Loop& loop, std::function<void(const protocol::Batch&)> send)
      : Task(loop), send_(std::move(send)) {}
  [[nodiscard]] bool is_service() const override { return true; }

  /// For what need not wait. It is written within a tenth of a second.
  void note(events::Entry event);
  /// Hurries all that was noted, and wakes `waiter` once that is in the ledger.
  Ticket commit(Task& waiter);
  /// As `commit`, in a rehearsal too.
  Ticket hurry(Task& waiter);
  /// A rehearsal's events go to the gate, which reads them at its end. So until then `commit` holds up
  /// nobody.
  void set_rehearsing(bool is_rehearsing) { is_rehearsing_ = is_rehearsing; }
  [[nodiscard]] bool is_written(Ticket ticket) const { return ticket <= written_; }
  /// The ledger is behind. Whoever would add more should wait for a commit.
  [[nodiscard]] bool is_crowded() const;
  /// The batch under way is in the ledger.
  void acknowledge();

 private:
  struct Entry {
    events::Entry event;
    std::int64_t count;
  };
  void run() override;

  std::function<void(const protocol::Batch&)> send_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string, std::size_t> places_;
  std::string key_;
  std::vector<std::weak_ptr<Task>> waiting_;       ///< For the next batch.
  std::vector<std::weak_ptr<Task>> waiting_sent_;  ///< For the batch under way.
  Ticket sent_ = 0;
  Ticket written_ = 0;
  bool is_rehearsing_ = false;
};

}  // namespace cofferdam::broker
