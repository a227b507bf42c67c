#include "ledger/store/ledger.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <mutex>
#include <set>

#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "ledger/store/loss.hpp"
#include "ledger/store/walk.hpp"

namespace cofferdam::ledger {
namespace {

/// The next process to open the ledger reads the whole write-ahead log, so it is kept short.
constexpr off_t max_log_bytes = 400 << 10;
constexpr std::size_t most_faults_told = 10;

Status create_tables(Database& database) {
  // Changing the journal mode does not wait for other connections, so first runs take turns.
  const Fd turn = TRY(take_turn(database.path()));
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

}  // namespace

struct Ledger::State {
  Database database;
  MarkWriter mark;
  std::mutex mutex;
  bool appended = false;
  Status soundness;
  bool damage_told = false;
  std::set<std::int64_t> faults_told;

  Status add(const std::vector<Event>& events, bool after_loss) {
    // SQLite would go on writing to the file that it has open, where nobody will look.
    if (database.has_moved()) return fail("the ledger {} was moved or removed", database.path());
    appended = true;
    Link last;
    TRY(database.transaction("BEGIN IMMEDIATE", [&]() -> Status {
      last = TRY(read_head(database));
      for (const Event& event : events) {
        const std::string fields = event.fields().dump();
        last = next_link(last, to_millis(event.time), event.run, event.kind(), fields);
        TRY(database.run("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)",
                         {last.sequence, to_millis(event.time), event.run, event.kind(), fields, last.hash}));
      }
      return database.run("UPDATE head SET seq = ?, hash = ?", {last.sequence, last.hash});
    }));
    return mark.write(last, after_loss);
  }

  void shorten_log(off_t beyond) {
    if (const auto log = status_of(database.path() + "-wal"); log && log->st_size > beyond)
      database.try_checkpoint();
  }

  /// The loss stays on record, in the chain.
  Status go_on_after(const events::LedgerLoss& loss) {
    notice(fmt::format("warning: the ledger {} {}", printable(database.path()), printable(loss.reason)));
    return add({Event("", loss)}, true);
  }

  /// Only a loss of power excuses a loss of events.
  Status examine(const std::optional<Mark>& marked) {
    TRY(database.check_length());
    std::optional<events::LedgerLoss> loss = marked ? TRY(find_loss(database, *marked)) : std::nullopt;
    if (!loss) return {};
    if (!marked->predates_boot) return damage_of(database.path(), *loss);
    loss->reason += "; the machine has restarted since, and may have lost power";
    return go_on_after(*loss);
  }

  void tell_of_damage() {
    if (!soundness && !std::exchange(damage_told, true)) notice("warning: " + soundness.error().message);
  }

  void tell_of_fault(const Event& event) {
    if (faults_told.size() == most_faults_told || !faults_told.insert(event.sequence).second) return;
    notice(fmt::format("warning: {}{}", event.describe_fault(),
                       faults_told.size() == most_faults_told ? "; any more are not listed" : ""));
  }
};

Json Event::to_json() const {
  Json json = Json::object({{"seq", sequence}, {"time", format_time(time)}, {"run", run}, {"kind", kind()}});
  if (!fault().empty()) json.set("malformed", fault());
  for (const auto& [key, value] : fields().members()) {
    if (json.find(key) == nullptr) json.set(key, value);
  }
  return json;
}

std::string Event::describe_fault() const {
  return fmt::format("event {} ({}) is malformed: {}", sequence, printable(kind(), 80),
                     printable(fault(), 300));
}

std::string ledger_path(const std::string& state) {
  return state + "/ledger.db";
}

Ledger::Ledger(std::unique_ptr<State> state) : state_(std::move(state)) {}
Ledger::Ledger(Ledger&&) noexcept = default;

Ledger::~Ledger() {
  if (state_ && state_->appended) state_->shorten_log(2 * max_log_bytes);
}

void Ledger::shorten_log() {
  const std::lock_guard lock(state_->mutex);
  if (state_->soundness) state_->shorten_log(max_log_bytes);
}

Result<Ledger> Ledger::open(const std::string& state) {
  if (auto made = make_folders(state); !made) {
    return fail("the ledger: {}; set XDG_STATE_HOME to a folder that you can write", made.error().message);
  }
  const std::string path = ledger_path(state);
  const Presence presence = presence_of(path);
  if (presence == Presence::emptied) return damaged(path, "was emptied");
  const auto removal = presence == Presence::removed ? TRY(set_remains_aside(path)) : std::nullopt;

  const std::optional<Mark> mark = TRY(read_mark(path));
  auto opened = std::make_unique<State>(TRY(Database::open(path)), MarkWriter(path));
  Database& database = opened->database;
  const std::int64_t format = TRY(database.format());
  TRY(database.run("PRAGMA synchronous = NORMAL"));
  if (format == 0) {
    if (mark && !mark->predates_boot)
      return damaged(path, fmt::format("holds no event, but {} were written", mark->link.sequence));
    TRY(create_tables(database));
  }
  if (removal) TRY(opened->go_on_after(*removal));
  opened->soundness = opened->examine(mark);
  if (!opened->soundness && opened->soundness.error().code != EBADMSG)
    return Failure(opened->soundness.error());
  return Ledger(std::move(opened));
}

const std::string& Ledger::path() const {
  return state_->database.path();
}

Status Ledger::check_writable() const {
  return state_->soundness;
}

Status Ledger::append(const std::vector<Event>& events) {
  TRY(check_writable());
  if (events.empty()) return {};
  const std::lock_guard lock(state_->mutex);
  return state_->add(events, false);
}

Status Ledger::sync() {
  // Commits lie in the log until a checkpoint, which syncs by itself. SQLite keeps no lock on this file, so
  // closing our own descriptor of it releases nothing.
  const Fd log = TRY(open_file(state_->database.path() + "-wal", O_RDONLY));
  if (fdatasync(log.get()) != 0) return fail_errno("cannot sync the ledger");
  return {};
}

Status Ledger::each(const Query& query, const std::function<void(Event)>& visit) const {
  std::string sql = "SELECT seq, time, run, kind, fields, hash FROM events WHERE seq > ?";
  std::vector<Database::Value> values = {query.after};
  if (query.before > 0) {
    sql += " AND seq < ?";
    values.emplace_back(query.before);
  }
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
  state_->tell_of_damage();
  return state_->database.run(sql, values, [&](const Row& row) -> Status {
    Event event = StoredEvent::in(row).read();
    if (!event.fault().empty()) state_->tell_of_fault(event);
    visit(std::move(event));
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
  state_->tell_of_damage();
  Database& database = state_->database;
  if (prefix.empty()) {
    // A tool server's run starts after the run that it serves, and is never what "the latest" means.
    TRY(
        database.run("SELECT run FROM events WHERE kind = 'run.start' AND (NOT json_valid(fields) OR"
                     " coalesce(json_extract(fields, '$.parent'), '') = '')"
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

Status Ledger::back_up(const std::string& path) const {
  if (exists(path)) return bad_input("{} exists already; name a new file", printable(path));
  const std::lock_guard lock(state_->mutex);
  state_->tell_of_damage();
  const std::string partial = fmt::format("{}.{}", path, random_hex(8));
  TRY(open_file(partial, O_WRONLY | O_CREAT | O_EXCL));
  Status copied = state_->database.copy_to(partial);
  if (copied && rename(partial.c_str(), path.c_str()) != 0)
    copied = fail_errno("cannot write {}", printable(path));
  for (const char* ending : {"", "-journal", "-wal", "-shm"}) (void)remove_tree(partial + ending);
  return copied;
}

std::string new_run_id(Time start) {
  std::string stamp = format_time(start).substr(0, 19);
  std::erase_if(stamp, [](char c) { return c == '-' || c == ':'; });
  return replace_all(stamp, "T", "-") + "-" + random_hex(8);
}

}  // namespace cofferdam::ledger
