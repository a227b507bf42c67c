// A thin owner of an SQLite connection, for the ledger's own use.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "ledger/store/patience.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace cofferdam::ledger {

inline constexpr int format_version = 1;

/// "the ledger PATH HOW", and what to do about it. Its code is EBADMSG.
Failure damaged(const std::string& path, std::string_view how);

class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] std::string_view text(int column) const;

 private:
  sqlite3_stmt* statement_;
};

/// Not thread-safe.
class Database {
 public:
  using Value = std::variant<std::int64_t, std::string_view>;

  /// `untouched` only reads, and writes not even the index of the log.
  enum class Access : std::uint8_t { writable, untouched };
  static Result<Database> open(const std::string& path, Access access = Access::writable);

  /// 0 before the tables are made. A newer one is an error.
  Result<std::int64_t> format();
  /// Runs a PRAGMA that answers "ok" or names damage.
  Status check(const std::string& pragma);
  /// Finds a file that was cut, at almost no cost unless it was. SQLite notices only a page that it needs.
  Status check_length();
  /// Whether the path no longer leads to the file that is open.
  [[nodiscard]] bool has_moved() const;
  /// Writes all of one moment, the log's part too, into the empty file `target`.
  Status copy_to(const std::string& target);

  /// Empties the log into the file, unless somebody else is using either.
  void try_checkpoint();

  /// Runs one statement, which stays prepared for the next time.
  Status run(const std::string& sql, const std::vector<Value>& values = {},
             const std::function<Status(const Row&)>& visit = nullptr);
  /// The first column of the last row; 0 with no row.
  Result<std::int64_t> integer(const std::string& sql, const std::vector<Value>& values = {});
  /// Runs `body` after `begin`, and commits only if it succeeds.
  Status transaction(const std::string& begin, const std::function<Status()>& body);
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  struct Closer {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };
  [[nodiscard]] Failure last_failure() const;

  std::string path_;
  std::unique_ptr<Patience> patience_;
  std::unique_ptr<sqlite3, Closer> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

}  // namespace cofferdam::ledger
