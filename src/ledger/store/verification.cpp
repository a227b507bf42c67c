#include "ledger/store/verification.hpp"

#include "base/os/files.hpp"
#include "ledger/store/loss.hpp"

namespace cofferdam::ledger {
namespace {

Status read_losses(Database& database, Verification& result) {
  return database.run("SELECT fields FROM events WHERE kind = ? ORDER BY seq", {events::LedgerLoss::kind},
                      [&](const Row& row) -> Status {
                        result.losses.push_back(TRY(decode<events::LedgerLoss>(TRY(parse_json(row.text(0))),
                                                                               {.ignore_unknown = true})));
                        return {};
                      });
}

Status check_content(Database& database, const std::optional<Mark>& mark, Verification& result) {
  Link last;
  const Status chained = check_chain(database, last);
  result.events = last.sequence;
  result.head = last.hash;
  TRY(chained);
  if (const auto loss = mark ? TRY(find_loss(database, *mark)) : std::nullopt)
    return damage_of(database.path(), *loss);
  return read_losses(database, result);
}

Status check_files(const std::string& path, Verification& result) {
  const Presence presence = presence_of(path);
  if (presence == Presence::removed)
    return refuse("the ledger {} was moved or removed, and the files beside it remain", path);
  if (presence != Presence::whole) return exists(path) ? damaged(path, "was emptied") : Status();

  const std::optional<Mark> mark = TRY(read_mark(path));
  Database database = TRY(Database::open(path, Database::Access::untouched));
  if (TRY(database.format()) == 0)
    return damaged(path, "holds nothing: its -wal file was cut, or was left behind when it was copied");
  TRY(database.check_length());
  // From here on, whatever SQLite cannot do is the content's fault.
  const Status checked = database.transaction("BEGIN", [&] { return check_content(database, mark, result); });
  if (checked || checked.error().code == EBUSY) return checked;
  return refuse("{}", checked.error().message);
}

}  // namespace

Result<Verification> verify(const std::string& path) {
  Verification result;
  const Status checked = check_files(path, result);
  if (checked) return result;
  if (checked.error().code != EBADMSG && checked.error().fault != Fault::refused)
    return Failure(checked.error());
  result.fault = checked.error().message;
  return result;
}

}  // namespace cofferdam::ledger
