// Searching, filtering and paging runs and denials. The index is a file of its own beside the ledger, which
// its readers bring up to date, so a run pays nothing for it and any ledger has one. It is made again if it
// is lost or does not fit. The chain does not cover it, so no report or audit reads it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ledger/runs/account.hpp"

namespace cofferdam::ledger {

/// All that is given must hold.
struct Search {
  std::optional<std::string> owner;  ///< Empty text for the local user.
  std::optional<std::string> campaign;
  std::optional<std::string> run;  ///< A whole id.
  std::vector<Verdict> verdicts;   ///< Any of these; for a denial, its run's.
  std::optional<Time> since;
  std::optional<Time> until;  ///< Not included.
  /// Words that must each occur, in any case: in a run's id, job, metadata, name, owner, campaign, command,
  /// folder, fingerprint or concerns; in a denial's run, owner, target or event.
  std::string text;
  std::string cursor;  ///< The `next` of the page before; empty for the first.
  std::int64_t limit = 50;
  bool with_denials = false;  ///< For runs: only those that have some.
  /// For denials: only each run's first five, so that a noisy one does not hide the others.
  bool few_of_each_run = false;
};

/// The newest first.
template <class Item>
struct Page {
  std::vector<Item> items;
  std::string next;  ///< Empty on the last page.
};

/// The equal denials of one run. Its place in a page is that of the first.
struct Denial {
  std::string run;
  std::string owner;
  std::string campaign;
  std::string target;  ///< See `attempt_in`.
  std::int64_t count = 0;
  Timestamp first;
  Timestamp last;
  Json event;  ///< `Event::to_json` of the first.

  void fields(Shape& shape);
};

struct CampaignTally {
  std::string name;
  std::int64_t runs = 0;
  std::map<std::string, std::int64_t> verdicts;  ///< By name.
  Timestamp first;                               ///< When its first and its latest run started.
  Timestamp latest;

  void fields(Shape& shape);
};

/// Thread-safe, and several processes may have it open. Each query first takes in what the ledger has gained.
class RunIndex {
 public:
  static constexpr std::int64_t largest_page = 1000;

  /// `ledger` must outlive it.
  static Result<RunIndex> open(const Ledger& ledger);
  RunIndex(RunIndex&&) noexcept;
  ~RunIndex();

  /// The first call after many runs takes a while, so a service makes it when it starts.
  Status catch_up();
  /// A cursor or a limit that makes no sense is bad input.
  Result<Page<RunAccount>> runs(const Search& search);
  Result<Page<Denial>> denials(const Search& search);
  /// The latest first.
  Result<std::vector<CampaignTally>> campaigns();
  /// The first break in the chain that was met while events were taken in. One that is made later, in events
  /// that are indexed already, shows only in `walk_chain`.
  Result<std::optional<std::string>> chain_fault();

 private:
  struct State;
  explicit RunIndex(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace cofferdam::ledger
