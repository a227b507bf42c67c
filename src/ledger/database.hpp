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

struct sqlite3;
struct sqlite3_stmt;

namespace cofferdam::ledger {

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

  static Result<Database> open(const std::string& path);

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
  std::unique_ptr<sqlite3, Closer> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

}  // namespace cofferdam::ledger
