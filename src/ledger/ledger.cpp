#include "ledger/ledger.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <mutex>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "ledger/database.hpp"

namespace cofferdam::ledger {
namespace {

constexpr off_t max_log_bytes = 512 << 10;

struct Link {
  std::int64_t sequence = 0;
  std::string hash;
};

Link next_link(const Link& last, std::int64_t time, std::string_view run, std::string_view kind,
               std::string_view fields) {
  const std::int64_t sequence = last.sequence + 1;
  const std::string head = fmt::format("{}\n{}\n{}\n{}:{}\n{}:{}\n", last.hash, sequence, time, run.size(),
                                       run, kind.size(), kind);
  return {sequence, to_hex(Sha256().update(head).update(fields).finish())};
}

Result<Link> read_head(Database& database) {
  std::optional<Link> head;
  TRY(database.run("SELECT seq, hash FROM head", {}, [&](const Row& row) -> Status {
    head = {row.integer(0), std::string(row.text(1))};
    return {};
  }));
  if (head) return *head;
  return Failure(
      Error{fmt::format("the ledger {} has lost its head", database.path()), Fault::no_answer, EBADMSG});
}

Status create_tables(Database& database) {
  // Changing the journal mode does not wait for other connections, so first runs take turns.
  const Fd turn = TRY(lock_file(database.path() + "-lock"));
  if (TRY(database.integer("PRAGMA user_version")) != 0) return {};
  chmod(database.path().c_str(), 0600);
  TRY(database.run("PRAGMA journal_mode = WAL"));
  return database.transaction("BEGIN IMMEDIATE", [&]() -> Status {
    TRY(
        database.run("CREATE TABLE events (seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, run TEXT NOT NULL,"
                     " kind TEXT NOT NULL, fields TEXT NOT NULL, hash TEXT NOT NULL)"));
    TRY(database.run("CREATE INDEX events_by_run ON events (run)"));
    TRY(database.run("CREATE INDEX events_by_kind ON events (kind)"));
    TRY(database.run("CREATE TABLE head (seq INTEGER NOT NULL, hash TEXT NOT NULL)"));
    TRY(database.run("INSERT INTO head VALUES (0, '')"));
    return database.run(fmt::format("PRAGMA user_version = {}", format_version));
  });
}

Status check_chain(Database& database, Verification& result) {
  Link last;
  TRY(database.run("SELECT seq, time, run, kind, fields, hash FROM events ORDER BY seq", {},
                   [&](const Row& row) -> Status {
                     last = next_link(last, row.integer(1), row.text(2), row.text(3), row.text(4));
                     if (row.integer(0) != last.sequence) return refuse("event {} is missing", last.sequence);
                     if (row.text(5) != last.hash) return refuse("event {} was changed", last.sequence);
                     result.events = last.sequence;
                     result.head = last.hash;
                     return {};
                   }));
  const Link head = TRY(read_head(database));
  if (head.sequence != last.sequence || head.hash != last.hash) {
    return refuse("the chain ends at event {}, but {} were written", last.sequence, head.sequence);
  }
  // Queries go through the indexes, so a doctored index could hide an event that the chain still holds.
  return database.run("PRAGMA integrity_check(1)", {}, [](const Row& row) -> Status {
    if (row.text(0) != "ok") return refuse("the database is damaged: {}", row.text(0));
    return {};
  });
}

}  // namespace

struct Ledger::State {
  Database database;
  std::mutex mutex;
  bool appended = false;
};

Json Event::to_json() const {
  Json json = Json::object({{"seq", sequence}, {"time", format_time(time)}, {"run", run}, {"kind", kind}});
  for (const auto& [key, value] : fields.members()) {
    if (json.find(key) == nullptr) json.set(key, value);
  }
  return json;
}

Ledger::Ledger(std::unique_ptr<State> state) : state_(std::move(state)) {}
Ledger::Ledger(Ledger&&) noexcept = default;

Ledger::~Ledger() {
  if (!state_ || !state_->appended) return;
  // The next process to open the ledger reads the whole write-ahead log, so it is kept short.
  const auto log = status_of(state_->database.path() + "-wal");
  if (log && log->st_size > max_log_bytes && state_->database.run("PRAGMA busy_timeout = 0")) {
    (void)state_->database.run("PRAGMA wal_checkpoint(TRUNCATE)");
  }
}

Result<Ledger> Ledger::open(const std::string& state) {
  if (auto made = make_folders(state); !made) {
    return fail("the ledger: {}; set XDG_STATE_HOME to a folder that you can write", made.error().message);
  }
  Database database = TRY(Database::open(state + "/ledger.db"));
  const std::int64_t found = TRY(database.integer("PRAGMA user_version"));
  if (found > format_version) {
    return fail("the ledger {} has format {}, and this cofferdam knows only {}; upgrade cofferdam",
                database.path(), found, format_version);
  }
  TRY(database.run("PRAGMA synchronous = NORMAL"));
  if (found == 0) TRY(create_tables(database));
  return Ledger(std::make_unique<State>(std::move(database)));
}

Status Ledger::append(const std::vector<Event>& events) {
  if (events.empty()) return {};
  const std::lock_guard lock(state_->mutex);
  Database& database = state_->database;
  state_->appended = true;
  return database.transaction("BEGIN IMMEDIATE", [&]() -> Status {
    Link last = TRY(read_head(database));
    for (const Event& event : events) {
      const std::string fields = event.fields.is_object() ? event.fields.dump() : "{}";
      last = next_link(last, to_millis(event.time), event.run, event.kind, fields);
      TRY(database.run("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)",
                       {last.sequence, to_millis(event.time), event.run, event.kind, fields, last.hash}));
    }
    return database.run("UPDATE head SET seq = ?, hash = ?", {last.sequence, last.hash});
  });
}

Status Ledger::sync() {
  // Commits lie in the log until a checkpoint, which syncs by itself. SQLite keeps no lock on this file, so
  // closing our own descriptor of it releases nothing.
  const Fd log = TRY(open_file(state_->database.path() + "-wal", O_RDONLY));
  if (fdatasync(log.get()) != 0) return fail_errno("cannot sync the ledger");
  return {};
}

Status Ledger::each(const Query& query, const std::function<void(Event)>& visit) const {
  std::string sql = "SELECT seq, time, run, kind, fields FROM events WHERE seq > ?";
  std::vector<Database::Value> values = {query.after};
  if (!query.run.empty()) {
    sql += " AND run = ?";
    values.emplace_back(query.run);
  }
  // A unary plus keeps SQLite on the index by run, which is the narrower one.
  const std::string_view kind = query.run.empty() ? "kind" : "+kind";
  const std::string after_family = query.kind + "\x7f";
  if (query.kind.ends_with('.')) {
    sql += fmt::format(" AND {0} >= ? AND {0} < ?", kind);
    values.insert(values.end(), {query.kind, after_family});
  } else if (!query.kind.empty()) {
    sql += fmt::format(" AND {} = ?", kind);
    values.emplace_back(query.kind);
  }
  sql += query.newest_first ? " ORDER BY seq DESC LIMIT ?" : " ORDER BY seq LIMIT ?";
  values.emplace_back(query.limit);

  const std::lock_guard lock(state_->mutex);
  return state_->database.run(sql, values, [&](const Row& row) -> Status {
    auto fields = parse_json(row.text(4), {.max_depth = 256});
    if (!fields) return fail("event {} of the ledger is damaged; run `cofferdam log verify`", row.integer(0));
    visit({std::string(row.text(2)), std::string(row.text(3)), std::move(*fields),
           from_millis(row.integer(1)), row.integer(0)});
    return {};
  });
}

Result<std::vector<Event>> Ledger::read(const Query& query) const {
  std::vector<Event> events;
  TRY(each(query, [&](Event event) { events.push_back(std::move(event)); }));
  return events;
}

Result<std::string> Ledger::find_run(const std::string& prefix) const {
  std::vector<std::string> runs;
  const auto collect = [&](const Row& row) -> Status {
    runs.emplace_back(row.text(0));
    return {};
  };
  const std::lock_guard lock(state_->mutex);
  Database& database = state_->database;
  if (prefix.empty()) {
    // A tool server's run starts after the run that it serves, and is never what "the latest" means.
    TRY(
        database.run("SELECT run FROM events WHERE kind = 'run.start' AND coalesce(json_extract(fields, "
                     "'$.parent'), '') = ''"
                     " ORDER BY seq DESC LIMIT 1",
                     {}, collect));
    if (runs.empty()) return bad_input("there is no run yet; start one with `cofferdam run -- COMMAND`");
    return runs[0];
  }
  TRY(database.run("SELECT DISTINCT run FROM events WHERE run >= ? AND run < ? ORDER BY run LIMIT 2",
                   {prefix, prefix + "\x7f"}, collect));
  if (runs.empty())
    return bad_input("there is no run {}; `cofferdam log runs` lists them", printable(prefix, 80));
  if (runs.size() > 1 && runs[0] != prefix)
    return bad_input("several runs start with {}; give more of the id", prefix);
  return runs[0];
}

Result<Verification> Ledger::verify() const {
  const std::lock_guard lock(state_->mutex);
  Verification result;
  const Status checked =
      state_->database.transaction("BEGIN", [&] { return check_chain(state_->database, result); });
  if (checked) return result;
  if (checked.error().code == EBUSY) return Failure(checked.error());
  result.fault = checked.error().message;
  return result;
}

std::string new_run_id(Time start) {
  std::string stamp = format_time(start).substr(0, 19);
  std::erase_if(stamp, [](char c) { return c == '-' || c == ':'; });
  return replace_all(stamp, "T", "-") + "-" + random_hex(8);
}

}  // namespace cofferdam::ledger
