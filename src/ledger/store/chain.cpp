#include "ledger/store/chain.hpp"

#include <optional>

#include "base/text/encoding.hpp"

namespace cofferdam::ledger {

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
  return damaged(database.path(), "has lost its head");
}

Status check_chain(Database& database, Link& last) {
  TRY(database.run("SELECT seq, time, run, kind, fields, hash FROM events ORDER BY seq", {},
                   [&](const Row& row) -> Status {
                     Link next = next_link(last, row.integer(1), row.text(2), row.text(3), row.text(4));
                     if (row.integer(0) != next.sequence) return refuse("event {} is missing", next.sequence);
                     if (row.text(5) != next.hash) return refuse("event {} was changed", next.sequence);
                     last = std::move(next);
                     return {};
                   }));
  const Link head = TRY(read_head(database));
  if (head.sequence != last.sequence || head.hash != last.hash) {
    return refuse("the chain ends at event {}, but {} were written", last.sequence, head.sequence);
  }
  // Queries go through the indexes, so a doctored index could hide an event that the chain still holds.
  return database.check("PRAGMA integrity_check(1)");
}

}  // namespace cofferdam::ledger
