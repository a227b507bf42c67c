#include "service/operator/history.hpp"

#include <algorithm>
#include "base/text/text.hpp"
#include "ledger/runs/index_tables.hpp"
#include "ledger/store/walk.hpp"

namespace cofferdam::service {

Result<ledger::RunIndex*> History::index() {
  const std::lock_guard lock(mutex_);
  if (!index_) index_.emplace(TRY(ledger::RunIndex::open(ledger_)));
  return &*index_;
}

Result<std::optional<ledger::RunAccount>> History::account_of(const std::string& run) {
  if (run.empty()) return std::nullopt;
  ledger::Page<ledger::RunAccount> page = TRY(TRY(index())->runs({.run = run}));
  if (page.items.empty()) return std::nullopt;
  return std::move(page.items.front());
}

Result<std::optional<std::string>> History::chain_fault() {
  constexpr std::int64_t stretch = 10'000;
  const std::lock_guard lock(following_);
  if (rest_.passed()) {
    const ledger::ChainCheck check = TRY(ledger::walk_chain(ledger_, {.after = followed_, .limit = stretch}));
    // A stretch that is broken is followed again, until it is mended.
    if (check.ok()) followed_ = check.last.sequence == followed_ + stretch ? check.last.sequence : 0;
    fault_ = check.fault;
    rest_ = Deadline(std::chrono::seconds(1));
  }
  return fault_ ? fault_ : TRY(TRY(index())->chain_fault());
}

Origin Origin::of(const std::optional<ledger::RunAccount>& account) {
  if (!account || !account->start) return {};
  return {account->start->owner, account->start->name, account->start->tags.campaign};
}

Json Origin::added_to(Json item) const {
  item.set("owner", encode(owner)).set("name", encode(name));
  if (!campaign.empty()) item.set("campaign", campaign);
  return item;
}

Sieve::Sieve(History& history, ledger::Search search)
    : history_(history), search_(std::move(search)), words_(ledger::indexed_words(search_.text)) {}

Result<std::optional<Origin>> Sieve::take(const std::string& run, Time time, const std::string& text) {
  if (search_.run.value_or(run) != run || time < search_.since.value_or(time) ||
      (search_.until && time >= *search_.until))
    return std::nullopt;
  if (!runs_.contains(run)) {
    const auto account = TRY(history_.account_of(run));
    runs_[run] = {Origin::of(account), account ? std::optional(account->verdict()) : std::nullopt};
  }
  const auto& [origin, verdict] = runs_[run];
  const std::string owner = origin.owner.value_or("");
  if (search_.owner.value_or(owner) != owner || search_.campaign.value_or(origin.campaign) != origin.campaign)
    return std::nullopt;
  if (!search_.verdicts.empty() && (!verdict || std::ranges::count(search_.verdicts, *verdict) == 0))
    return std::nullopt;

  const std::string all =
      ledger::indexed_words(join({text, run, owner, origin.name.value_or(""), origin.campaign}, " "));
  if (!std::ranges::all_of(split(words_, ' '), [&](std::string_view word) { return all.contains(word); }))
    return std::nullopt;
  return origin;
}

}  // namespace cofferdam::service
