#include "ledger/database.hpp"

#include <sqlite3.h>
#include <unistd.h>

namespace cofferdam::ledger {
namespace {

/// Waits about a minute in all, in steps far shorter than SQLite's own, since writers hold the lock briefly.
int wait_for_other_writers(void* /*unused*/, int attempt) {
  usleep(attempt < 50 ? 200 : 3000);
  return attempt < 20'000 ? 1 : 0;
}

}  // namespace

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

Result<Database> Database::open(const std::string& path) {
  Database database;
  database.path_ = path;
  sqlite3* connection = nullptr;
  const int opened = sqlite3_open_v2(
      path.c_str(), &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  database.connection_.reset(connection);
  if (opened != SQLITE_OK) return database.last_failure();
  sqlite3_busy_handler(connection, wait_for_other_writers, nullptr);
  // A checkpoint syncs twice, which would double the time of a short run.
  sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  sqlite3_wal_autocheckpoint(connection, 256);
  return database;
}

Failure Database::last_failure() const {
  Failure failure = fail("the ledger {}: {}", path_, sqlite3_errmsg(connection_.get()));
  const int code = sqlite3_errcode(connection_.get());
  if (code == SQLITE_BUSY) failure.error().code = EBUSY;
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
    failure.error().code = EBADMSG;
    failure.error().message += "; keep it as evidence and move it aside to start a new one";
  }
  return failure;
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
    } else {
      sqlite3_bind_int64(statement, index++, std::get<std::int64_t>(value));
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
