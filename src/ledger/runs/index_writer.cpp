// Brings the index up to date, a stretch of the chain in each transaction.
#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "base/console/console.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "ledger/runs/index.hpp"
#include "ledger/runs/index_tables.hpp"
#include "ledger/store/walk.hpp"

namespace cofferdam::ledger {
namespace {

constexpr std::int64_t events_per_stretch = 50'000;
constexpr std::size_t longest_indexed_text = 1000;
constexpr std::int64_t few_denials = 5;

std::string searchable(const std::vector<std::string>& texts) {
  std::string words;
  for (const std::string& text : texts) {
    if (!text.empty()) words += indexed_words(std::string_view(text).substr(0, longest_indexed_text)) + " ";
  }
  return words;
}

std::string marks_of_run(const std::string& run, const std::string& owner, const std::string& campaign) {
  return fmt::format("{} {} {} {} ", facet_mark("run", run), facet_mark("owner", owner),
                     facet_mark("campaign", campaign), facet_mark(facet_within("any", owner, campaign)));
}

std::string words_of(const RunAccount& account) {
  const events::RunStart start = account.start.value_or(events::RunStart());
  const events::Tags& tags = start.tags;
  std::vector<std::string> texts = {account.run,
                                    tags.job,
                                    tags.campaign,
                                    tags.metadata.is_null() ? "" : tags.metadata.dump(),
                                    start.name.value_or(""),
                                    start.owner.value_or(""),
                                    join(start.command, " "),
                                    start.directory,
                                    account.fingerprint,
                                    account.latest_command};
  for (const Concern& concern : account.noted) texts.push_back(concern.what);
  const std::string owner = start.owner.value_or("");
  std::string words = searchable(texts) + marks_of_run(account.run, owner, tags.campaign);
  for (const auto& of : {std::optional<std::string>(), std::optional(owner)}) {
    for (const auto& in : {std::optional<std::string>(), std::optional(tags.campaign)})
      words += facet_mark(facet_within("verdict", of, in), name_of(account.verdict())) + " ";
  }
  return words + (account.denials > 0 ? facet_mark("denials") : "");
}

/// A row of `runs` or `denials`, while a stretch changes it.
template <class Item>
struct Draft {
  std::int64_t key = 0;  ///< 0 for a new one.
  std::string words;
  Item item;
};

class IndexWriter {
 public:
  explicit IndexWriter(Database& index) : index_(index) {}

  Status add(const StoredEvent& stored, const std::string& fault) {
    if (!fault.empty()) TRY(break_unfinished_runs(fault));
    if (stored.run.empty()) return {};
    RunAccount& account = TRY(run_draft(std::string(stored.run)))->item;
    if (!fault.empty()) account.add_gap(fault);
    const Event event = stored.read();
    const std::int64_t denials = account.denials;
    account.add(event);
    return account.denials > denials ? add_denial(account, event) : Status();
  }

  Status write() {
    std::map<std::int64_t, std::pair<std::string, std::string>> texts;
    // Runs of one moment get their keys in the order in which they started.
    std::vector<Draft<RunAccount>*> drafts;
    drafts.reserve(runs_.size());
    for (auto& [run, draft] : runs_) drafts.push_back(&draft);
    std::ranges::sort(drafts, {}, [](const Draft<RunAccount>* draft) { return draft->item.first_event; });
    for (Draft<RunAccount>* place : drafts) {
      Draft<RunAccount>& draft = *place;
      const RunAccount& account = draft.item;
      // What is noted later of a run that another ledger holds, such as an alert's delivery, makes no run.
      if (!account.start && !account.gate && !account.ended && account.noted.empty()) continue;
      if (draft.key == 0) draft.key = TRY(free_key("runs", account.started));
      const std::string words = words_of(account);
      TRY(index_.run("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?)",
                     {draft.key, account.run, name_of(account.verdict()), words, encode(account).dump()}));
      TRY(tally(account, 1));
      texts[draft.key] = {draft.words, words};
    }
    return write_texts("runs", texts);
  }

  Status write_denials() {
    std::map<std::int64_t, std::pair<std::string, std::string>> texts;
    for (const auto& [likeness, draft] : denials_) {
      TRY(index_.run("UPDATE denials SET item = ? WHERE key = ?", {encode(draft.item).dump(), draft.key}));
      if (!draft.words.empty()) texts[draft.key] = {"", draft.words};
    }
    return write_texts("denials", texts);
  }

 private:
  template <class Item>
  Status load(const std::string& sql, const std::vector<Database::Value>& values, Draft<Item>& draft) {
    return index_.run(sql, values, [&](const Row& row) -> Status {
      draft = {row.integer(0), std::string(row.text(1)),
               TRY(decode<Item>(TRY(parse_json(row.text(2), {.max_depth = 512}))))};
      return {};
    });
  }

  Result<Draft<RunAccount>*> run_draft(const std::string& run) {
    const auto [place, added] = runs_.try_emplace(run);
    Draft<RunAccount>& draft = place->second;
    if (!added) return &draft;
    TRY(load("SELECT key, words, item FROM runs WHERE run = ?", {run}, draft));
    if (draft.key != 0) TRY(tally(draft.item, -1));
    return &draft;
  }

  /// What is missing may have been any live run's.
  Status break_unfinished_runs(const std::string& fault) {
    if (!std::exchange(has_unfinished_runs_, true)) {
      std::vector<std::string> unfinished;
      TRY(index_.run("SELECT run FROM runs WHERE json_extract(item, '$.ended') IS NULL", {},
                     [&](const Row& row) -> Status {
                       unfinished.emplace_back(row.text(0));
                       return {};
                     }));
      for (const std::string& run : unfinished) TRY(run_draft(run));
    }
    for (auto& [run, draft] : runs_) {
      if (draft.item.start && !draft.item.ended) draft.item.add_gap(fault);
    }
    return {};
  }

  Status add_denial(const RunAccount& account, const Event& event) {
    const std::string likeness = sha256_hex(event.likeness()).substr(0, 32);
    const auto [place, added] = denials_.try_emplace({account.run, likeness});
    Draft<Denial>& draft = place->second;
    if (added) {
      TRY(load("SELECT key, '', item FROM denials WHERE run = ? AND likeness = ?", {account.run, likeness},
               draft));
    }
    if (draft.key == 0) TRY(begin_denial(account, event, likeness, draft));
    draft.item.count += event.count();
    draft.item.last = event.time;
    return {};
  }

  Status begin_denial(const RunAccount& account, const Event& event, const std::string& likeness,
                      Draft<Denial>& draft) {
    const events::RunStart start = account.start.value_or(events::RunStart());
    Denial& denial = draft.item;
    denial = {.run = account.run,
              .owner = start.owner.value_or(""),
              .campaign = start.tags.campaign,
              .target = attempt_in(event).value_or(""),
              .first = event.time,
              .event = event.to_json()};
    const std::int64_t earlier = TRY(index_.integer(
        "SELECT count(*) FROM (SELECT 1 FROM denials WHERE run = ? LIMIT ?)", {denial.run, few_denials}));
    draft.key = TRY(free_key("denials", event.time));
    draft.words = searchable({denial.run, denial.owner, denial.target, event.kind(), event.fields().dump()}) +
                  marks_of_run(denial.run, denial.owner, denial.campaign) +
                  (earlier < few_denials ? facet_mark("few") : "");
    return index_.run("INSERT INTO denials VALUES (?, ?, ?, ?, '')",
                      {draft.key, denial.run, likeness, draft.words});
  }

  Result<std::int64_t> free_key(std::string_view table, Time time) {
    const std::int64_t lowest = index_key_at(time);
    std::int64_t key =
        1 + std::max(lowest, TRY(index_.integer(fmt::format("SELECT max(key) FROM {} WHERE key < ?", table),
                                                {index_key_at(time + Millis(1))})));
    // Only after thousands of rows in one millisecond.
    while (TRY(index_.integer(fmt::format("SELECT count(*) FROM {} WHERE key = ?", table), {key})) > 0) ++key;
    return key;
  }

  Status tally(const RunAccount& account, std::int64_t change) {
    if (!account.start || account.start->tags.campaign.empty()) return {};
    return index_.run(
        "INSERT INTO tallies VALUES (?1, ?2, ?3, ?4, ?4) ON CONFLICT DO UPDATE SET runs = runs + ?3,"
        " first = min(first, ?4), latest = max(latest, ?4)",
        {account.start->tags.campaign, name_of(account.verdict()), change, to_millis(account.started)});
  }

  /// Each has its old words and its new. SQLite writes a segment whenever a key is lower than the last.
  Status write_texts(std::string_view table,
                     const std::map<std::int64_t, std::pair<std::string, std::string>>& texts) {
    for (const auto& [key, change] : texts) {
      const auto& [before, after] = change;
      if (before == after) continue;
      if (!before.empty()) {
        TRY(index_.run(
            fmt::format("INSERT INTO {0}_text ({0}_text, rowid, words) VALUES ('delete', ?, ?)", table),
            {key, before}));
      }
      TRY(index_.run(fmt::format("INSERT INTO {}_text (rowid, words) VALUES (?, ?)", table), {key, after}));
    }
    return {};
  }

  Database& index_;
  std::map<std::string, Draft<RunAccount>> runs_;
  std::map<std::pair<std::string, std::string>, Draft<Denial>> denials_;
  bool has_unfinished_runs_ = false;
};

Result<Link> indexed_so_far(Database& index) {
  Link link;
  TRY(index.run("SELECT seq, hash FROM progress", {}, [&](const Row& row) -> Status {
    link = {row.integer(0), std::string(row.text(1))};
    return {};
  }));
  return link;
}

/// Returns the last event that the index then holds.
Result<std::int64_t> index_next_stretch(Database& index, const Ledger& ledger, Database& events) {
  Link done = TRY(indexed_so_far(index));
  if (done.sequence > 0 && TRY(stored_link(events, done.sequence)).value_or(Link()).hash != done.hash) {
    TRY(clear_index_tables(index));
    done = {};
  }
  IndexWriter writer(index);
  const ChainCheck check =
      TRY(walk_chain(ledger, {.after = done.sequence,
                              .limit = events_per_stretch,
                              .visit = [&](const StoredEvent& event, const std::string& fault) {
                                return writer.add(event, fault);
                              }}));
  TRY(writer.write());
  TRY(writer.write_denials());
  TRY(index.run("UPDATE progress SET seq = ?, hash = ?, fault = iif(fault = '', ?, fault)",
                {check.last.sequence, check.last.hash, check.fault.value_or("")}));
  return check.last.sequence;
}

}  // namespace

Status update_index(Database& index, Database& events, const Ledger& ledger) {
  const Link head = TRY(read_head(events));
  const Link done = TRY(indexed_so_far(index));
  const std::int64_t last = TRY(events.integer("SELECT max(seq) FROM events"));
  if (done.sequence == head.sequence && done.hash == head.hash && last == head.sequence) return {};
  Progress progress("indexing the ledger");
  for (std::int64_t reached = -1, before = -2; reached < last && reached != before;) {
    before = reached;
    TRY(index.transaction("BEGIN IMMEDIATE", [&]() -> Status {
      reached = TRY(index_next_stretch(index, ledger, events));
      return {};
    }));
    if (reached < last) progress.update(static_cast<std::size_t>(reached), static_cast<std::size_t>(last));
  }
  return {};
}

}  // namespace cofferdam::ledger
