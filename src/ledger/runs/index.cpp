#include "ledger/runs/index.hpp"

#include <algorithm>
#include <limits>
#include <mutex>

#include "base/text/text.hpp"
#include "ledger/runs/index_tables.hpp"

namespace cofferdam::ledger {
namespace {

constexpr std::size_t longest_search = 500;

std::string as_phrase(std::string_view text) {
  return '"' + replace_all(text, "\"", "\"\"") + '"';
}

/// A search, in SQLite's terms.
struct IndexQuery {
  std::vector<std::string> phrases;  ///< For the full-text index.
  /// Words of fewer than three characters, which have no trigram. A row's words must hold them.
  std::vector<std::string> short_words;
  std::string condition;  ///< On the row `t`.
  std::int64_t lowest = 0;
  std::int64_t beyond = std::numeric_limits<std::int64_t>::max();

  void require(std::string_view facet, const std::optional<std::string>& value) {
    if (value) phrases.push_back(as_phrase(facet_mark(facet, *value)));
  }
};

Result<IndexQuery> query_for(const Search& search) {
  if (search.limit < 1 || search.limit > RunIndex::largest_page)
    return bad_input("a page holds 1 to {} items", RunIndex::largest_page);
  if (search.text.size() > longest_search)
    return bad_input("a search holds at most {} bytes", longest_search);
  IndexQuery query;
  if (search.since) query.lowest = index_key_at(*search.since);
  if (search.until) query.beyond = index_key_at(*search.until);
  if (!search.cursor.empty()) {
    const std::optional<std::int64_t> key = parse_int(search.cursor);
    if (!key) return bad_input("`{}` is not the cursor of a page", printable(search.cursor, 40));
    query.beyond = std::min(query.beyond, *key);
  }
  if (search.owner && search.campaign) {
    query.require(facet_within("any", search.owner, search.campaign), "");
  } else {
    query.require("owner", search.owner);
    query.require("campaign", search.campaign);
  }
  query.require("run", search.run);
  const std::string words = indexed_words(search.text);
  for (const std::string_view word : split(words, ' ')) {
    const auto characters = std::ranges::count_if(word, [](char byte) { return (byte & 0xC0) != 0x80; });
    if (characters >= 3) query.phrases.push_back(as_phrase(word));
    if (characters == 1 || characters == 2) query.short_words.emplace_back(word);
  }
  return query;
}

/// Two owners may have one mark, so each item is looked at too.
bool is_sought(const Search& search, const std::string& run, const std::string& owner,
               const std::string& campaign) {
  return search.run.value_or(run) == run && search.owner.value_or(owner) == owner &&
         search.campaign.value_or(campaign) == campaign;
}

bool is_sought(const Search& search, const RunAccount& account) {
  const events::RunStart start = account.start.value_or(events::RunStart());
  return is_sought(search, account.run, start.owner.value_or(""), start.tags.campaign);
}

bool is_sought(const Search& search, const Denial& denial) {
  return is_sought(search, denial.run, denial.owner, denial.campaign);
}

template <class Item>
Result<Page<Item>> read_page(Database& index, std::string_view table, const IndexQuery& query,
                             const Search& search) {
  const std::string match = join(query.phrases, " AND ");
  const std::string_view key = match.empty() ? "t.key" : "f.rowid";
  std::string sql = match.empty() ? fmt::format("SELECT t.key, t.item FROM {} t WHERE", table)
                                  : fmt::format(
                                        "SELECT t.key, t.item FROM {0}_text f CROSS JOIN {0} t"
                                        " ON t.key = f.rowid WHERE f.words MATCH ? AND",
                                        table);
  sql += fmt::format(
      " {0} >= ? AND {0} < ? AND NOT EXISTS (SELECT 1 FROM json_each(?) WHERE instr(t.words, value) = 0){1}"
      " ORDER BY {0} DESC LIMIT ?",
      key, query.condition);
  const std::string short_words = Json(query.short_words).dump();
  std::vector<Database::Value> values = {query.lowest, query.beyond, short_words, search.limit + 1};
  if (!match.empty()) values.emplace(values.begin(), match);

  Page<Item> page;
  std::int64_t rows = 0;
  std::int64_t last_key = 0;
  TRY(index.run(sql, values, [&](const Row& row) -> Status {
    if (++rows > search.limit) {
      page.next = std::to_string(last_key);
      return {};
    }
    last_key = row.integer(0);
    Item item = TRY(decode<Item>(TRY(parse_json(row.text(1), {.max_depth = 512}))));
    if (is_sought(search, item)) page.items.push_back(std::move(item));
    return {};
  }));
  return page;
}

}  // namespace

struct RunIndex::State {
  const Ledger& ledger;
  Database index;
  Database events;
  std::mutex mutex;

  Result<std::unique_lock<std::mutex>> up_to_date() {
    std::unique_lock lock(mutex);
    TRY(update_index(index, events, ledger));
    return lock;
  }
};

void Denial::fields(Shape& shape) {
  shape.field("run", run);
  shape.field("owner", owner);
  shape.field("campaign", campaign);
  shape.field("target", target);
  shape.field("count", count);
  shape.field("first", first);
  shape.field("last", last);
  shape.field("event", event);
}

void CampaignTally::fields(Shape& shape) {
  shape.field("name", name);
  shape.field("runs", runs);
  shape.field("verdicts", verdicts);
  shape.field("first", first);
  shape.field("latest", latest);
}

RunIndex::RunIndex(std::unique_ptr<State> state) : state_(std::move(state)) {}
RunIndex::RunIndex(RunIndex&&) noexcept = default;
RunIndex::~RunIndex() = default;

Result<RunIndex> RunIndex::open(const Ledger& ledger) {
  Database index = TRY(open_index_tables(ledger));
  Database events = TRY(Database::open(ledger.path()));
  return RunIndex(std::make_unique<State>(ledger, std::move(index), std::move(events)));
}

Status RunIndex::catch_up() {
  TRY(state_->up_to_date());
  return {};
}

Result<Page<RunAccount>> RunIndex::runs(const Search& search) {
  IndexQuery query = TRY(query_for(search));
  std::vector<std::string> verdicts;
  verdicts.reserve(search.verdicts.size());
  for (const Verdict verdict : search.verdicts)
    verdicts.push_back(
        as_phrase(facet_mark(facet_within("verdict", search.owner, search.campaign), name_of(verdict))));
  if (!verdicts.empty()) query.phrases.push_back("(" + join(verdicts, " OR ") + ")");
  if (search.with_denials) query.require("denials", "");
  const auto lock = TRY(state_->up_to_date());
  return read_page<RunAccount>(state_->index, "runs", query, search);
}

Result<Page<Denial>> RunIndex::denials(const Search& search) {
  IndexQuery query = TRY(query_for(search));
  if (search.few_of_each_run) query.require("few", "");
  // A run's verdict changes after its denials are indexed, so it is looked up for each.
  std::vector<std::string> verdicts;
  for (const std::string_view name : enum_names(Verdict())) {
    const auto has_name = [&](Verdict verdict) { return name_of(verdict) == name; };
    if (std::ranges::any_of(search.verdicts, has_name)) verdicts.push_back(fmt::format("'{}'", name));
  }
  if (!verdicts.empty())
    query.condition =
        fmt::format(" AND (SELECT verdict FROM runs WHERE run = t.run) IN ({})", join(verdicts, ", "));
  const auto lock = TRY(state_->up_to_date());
  return read_page<Denial>(state_->index, "denials", query, search);
}

Result<std::vector<CampaignTally>> RunIndex::campaigns() {
  const auto lock = TRY(state_->up_to_date());
  std::vector<CampaignTally> all;
  TRY(state_->index.run(
      "SELECT campaign, verdict, runs, first, latest FROM tallies WHERE runs > 0 ORDER BY campaign", {},
      [&](const Row& row) -> Status {
        const Time first = from_millis(row.integer(3));
        if (all.empty() || all.back().name != row.text(0))
          all.push_back({.name = std::string(row.text(0)), .first = first});
        CampaignTally& campaign = all.back();
        campaign.runs += row.integer(2);
        campaign.verdicts[std::string(row.text(1))] = row.integer(2);
        campaign.first = std::min<Time>(campaign.first, first);
        campaign.latest = std::max<Time>(campaign.latest, from_millis(row.integer(4)));
        return {};
      }));
  std::ranges::stable_sort(all, std::greater(),
                           [](const CampaignTally& campaign) -> Time { return campaign.latest; });
  return all;
}

Result<std::optional<std::string>> RunIndex::chain_fault() {
  const auto lock = TRY(state_->up_to_date());
  std::optional<std::string> fault;
  TRY(state_->index.run("SELECT fault FROM progress WHERE fault != ''", {}, [&](const Row& row) -> Status {
    fault = row.text(0);
    return {};
  }));
  return fault;
}

}  // namespace cofferdam::ledger
