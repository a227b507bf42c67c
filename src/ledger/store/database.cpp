#include "ledger/store/database.hpp"

#include <sqlite3.h>
#include <unistd.h>

#include <array>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"

namespace cofferdam::ledger {
namespace {

constexpr std::string_view advice_on_damage = "keep it as evidence and move it aside to start a new one";

int wait_for_other_writers(void* patience, int attempt) {
  return static_cast<Patience*>(patience)->wait(attempt) ? 1 : 0;
}

/// With no log, SQLite would make one. With one, it would rebuild the log's index in place.
std::string untouching_uri(const std::string& path) {
  const char* way = !exists(path + "-wal") ? "immutable=1" : exists(path + "-shm") ? "readonly_shm=1" : "";
  return fmt::format("file:{}?{}", percent_encode(path), way);
}

enum class Length : std::uint8_t { whole, short_by_pages, cut_within_a_page };

/// Reads through SQLite's own descriptor: closing another one would release this process's locks.
Length length_of(sqlite3* connection) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  std::array<unsigned char, 32> header{};
  sqlite3_int64 size = 0;
  if (file->pMethods->xRead(file, header.data(), header.size(), 0) != SQLITE_OK ||
      file->pMethods->xFileSize(file, &size) != SQLITE_OK) {
    return Length::cut_within_a_page;
  }
  const auto number = [&](std::size_t from, std::size_t to) {
    std::int64_t value = 0;
    for (std::size_t at = from; at < to; ++at) value = value << 8 | header.at(at);
    return value;
  };
  const std::int64_t page_size = number(16, 18) > 1 ? number(16, 18) : 65536;
  if (size % page_size != 0) return Length::cut_within_a_page;
  return size < number(28, 32) * page_size ? Length::short_by_pages : Length::whole;
}

}  // namespace

Failure damaged(const std::string& path, std::string_view how) {
  return Failure(
      Error{fmt::format("the ledger {} {}; {}", path, how, advice_on_damage), Fault::no_answer, EBADMSG});
}

std::int64_t Row::integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string_view Row::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

void Database::Closer::operator()(sqlite3* connection) const {
  sqlite3_close_v2(connection);
}

void Database::Closer::operator()(sqlite3_stmt* statement) const {
  sqlite3_finalize(statement);
}

Result<Database> Database::open(const std::string& path, Access access) {
  Database database;
  database.path_ = path;
  database.patience_ = std::make_unique<Patience>(path);
  const bool writable = access == Access::writable;
  const int flags =
      writable ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY | SQLITE_OPEN_URI;
  sqlite3* connection = nullptr;
  const int opened = sqlite3_open_v2((writable ? path : untouching_uri(path)).c_str(), &connection,
                                     flags | SQLITE_OPEN_NOMUTEX, nullptr);
  database.connection_.reset(connection);
  if (opened != SQLITE_OK) return database.last_failure();
  sqlite3_busy_handler(connection, wait_for_other_writers, database.patience_.get());
  // A checkpoint syncs twice, which would double the time of a short run.
  sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  sqlite3_wal_autocheckpoint(connection, 256);
  return database;
}

Result<std::int64_t> Database::format() {
  const std::int64_t found = TRY(integer("PRAGMA user_version"));
  if (found <= format_version) return found;
  return fail("the ledger {} has format {}, and this cofferdam knows only {}; upgrade cofferdam", path_,
              found, format_version);
}

Status Database::check(const std::string& pragma) {
  return run(pragma, {}, [&](const Row& row) -> Status {
    if (row.text(0) != "ok") return damaged(path_, fmt::format("is damaged ({})", row.text(0)));
    return {};
  });
}

Status Database::check_length() {
  // A checkpoint writes the header before the pages that it counts, and leaves them in the log meanwhile.
  constexpr int looks = 20;
  for (int look = 0; look < looks; ++look) {
    const Length length = length_of(connection_.get());
    if (length == Length::whole) return {};
    if (length == Length::cut_within_a_page) return damaged(path_, "was cut short");
    usleep(1000);
  }
  const Status sound = check("PRAGMA quick_check(1)");
  return sound || sound.error().code != EBADMSG ? sound : damaged(path_, "was cut short");
}

bool Database::has_moved() const {
  int moved = 0;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

void Database::try_checkpoint() {
  sqlite3_busy_handler(connection_.get(), nullptr, nullptr);
  // The first write to an empty log syncs its header. This one changes nothing, and spares the next that
  // wait.
  if (sqlite3_wal_checkpoint_v2(connection_.get(), "main", SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr) ==
      SQLITE_OK)
    (void)transaction("BEGIN IMMEDIATE", [&]() -> Status {
      return run(fmt::format("PRAGMA user_version = {}", TRY(integer("PRAGMA user_version"))));
    });
  sqlite3_busy_handler(connection_.get(), wait_for_other_writers, patience_.get());
}

Status Database::copy_to(const std::string& target) {
  const Database copy = TRY(open(target));
  sqlite3_backup* backup = sqlite3_backup_init(copy.connection_.get(), "main", connection_.get(), "main");
  if (backup == nullptr) return copy.last_failure();
  const int stepped = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  if (stepped == SQLITE_DONE) return {};
  return fail("cannot copy the ledger {}: {}", path_, sqlite3_errstr(stepped));
}

Failure Database::last_failure() const {
  const int code = sqlite3_errcode(connection_.get());
  const char* message = sqlite3_errmsg(connection_.get());
  if (code == SQLITE_BUSY) return patience_->given_up();
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
    return damaged(path_, fmt::format("is damaged ({})", message));
  return fail("the ledger {}: {}", path_, message);
}

Status Database::run(const std::string& sql, const std::vector<Value>& values,
                     const std::function<Status(const Row&)>& visit) {
  auto& prepared = statements_[sql];
  sqlite3_stmt* statement = prepared.get();
  if (statement == nullptr) {
    if (sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK)
      return last_failure();
    prepared.reset(statement);
  }
  for (int index = 1; const Value& value : values) {
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      sqlite3_bind_text64(statement, index++, text->empty() ? "" : text->data(), text->size(), SQLITE_STATIC,
                          SQLITE_UTF8);
    } else if (const auto* number = std::get_if<std::int64_t>(&value)) {
      sqlite3_bind_int64(statement, index++, *number);
    }
  }
  Status outcome;
  int step = SQLITE_ROW;
  while (outcome && (step = sqlite3_step(statement)) == SQLITE_ROW) {
    if (visit) outcome = visit(Row(statement));
  }
  if (outcome && step != SQLITE_DONE) outcome = last_failure();
  sqlite3_reset(statement);
  return outcome;
}

Result<std::int64_t> Database::integer(const std::string& sql, const std::vector<Value>& values) {
  std::int64_t found = 0;
  TRY(run(sql, values, [&](const Row& row) -> Status {
    found = row.integer(0);
    return {};
  }));
  return found;
}

Status Database::transaction(const std::string& begin, const std::function<Status()>& body) {
  TRY(run(begin));
  Status outcome = body();
  if (outcome) outcome = run("COMMIT");
  if (!outcome) (void)run("ROLLBACK");
  return outcome;
}

}  // namespace cofferdam::ledger
