#include "ledger/store/loss.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <ctime>

#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace cofferdam::ledger {
namespace {

// A mark is one line of a fixed size, so one write replaces it: "SEQUENCE HASH\n".
constexpr std::size_t mark_digits = 20;
constexpr std::size_t mark_hash_size = 64;
constexpr std::size_t mark_size = mark_digits + 1 + mark_hash_size + 1;

std::string mark_path(const std::string& ledger) {
  return ledger + "-head";
}

Result<std::optional<Link>> read_marked_link(int fd, const std::string& ledger) {
  std::array<char, mark_size + 1> buffer{};
  const ssize_t size = pread(fd, buffer.data(), buffer.size(), 0);
  if (size < 0) return fail_errno("cannot read {}", mark_path(ledger));
  const std::string_view line(buffer.data(), static_cast<std::size_t>(size));
  // It is only just made, or the power failed before its first write reached the disk.
  if (line.find_first_not_of('\0') == std::string_view::npos) return std::nullopt;
  const auto sequence = parse_int(trim(line.substr(0, mark_digits)));
  if (line.size() != mark_size || !sequence) return damaged(ledger, "has a -head file that cannot be read");
  return Link{*sequence, std::string(line.substr(mark_digits + 1, mark_hash_size))};
}

bool predates_boot(const timespec& moment) {
  timespec up{};
  clock_gettime(CLOCK_BOOTTIME, &up);
  return moment.tv_sec < std::time(nullptr) - up.tv_sec - 1;
}

}  // namespace

Result<std::optional<Mark>> read_mark(const std::string& ledger) {
  const Result<Fd> file = open_file(mark_path(ledger), O_RDONLY);
  if (!file && file.error().code == ENOENT) return std::nullopt;
  if (!file) return Failure(file.error());
  TRY(Patience(ledger).lock(file->get(), LOCK_SH));
  std::optional<Link> link = TRY(read_marked_link(file->get(), ledger));
  if (!link) return std::nullopt;
  struct stat status{};
  if (fstat(file->get(), &status) != 0) return fail_errno("cannot examine {}", mark_path(ledger));
  return Mark{std::move(*link), predates_boot(status.st_mtim)};
}

Status MarkWriter::write(const Link& link, bool after_loss) {
  if (!file_) file_ = TRY(open_file(mark_path(ledger_), O_RDWR | O_CREAT));
  TRY(patience_.lock(file_.get(), LOCK_EX));
  const auto replace = [&]() -> Status {
    const std::optional<Link> marked = TRY(read_marked_link(file_.get(), ledger_));
    if (marked && marked->sequence > link.sequence && !after_loss) return {};
    const std::string line = fmt::format("{:>{}} {}\n", link.sequence, mark_digits, link.hash);
    if (pwrite(file_.get(), line.data(), line.size(), 0) == std::ssize(line)) return {};
    return fail_errno("cannot write {}", mark_path(ledger_));
  };
  Status replaced = replace();
  flock(file_.get(), LOCK_UN);
  return replaced;
}

Result<std::optional<events::LedgerLoss>> find_loss(Database& database, const Mark& mark) {
  const Link head = TRY(read_head(database));
  events::LedgerLoss loss{.written = mark.link.sequence, .found = head.sequence};
  if (head.sequence < mark.link.sequence) {
    loss.reason = fmt::format("ends at event {}, but {} were written", loss.found, loss.written);
    return loss;
  }
  const bool holds_it = head.sequence == mark.link.sequence
                            ? head.hash == mark.link.hash
                            : TRY(database.integer("SELECT count(*) FROM events WHERE seq = ? AND hash = ?",
                                                   {mark.link.sequence, mark.link.hash})) == 1;
  if (holds_it) return std::nullopt;
  loss.reason = fmt::format("has another event {} than the one that was written", loss.written);
  return loss;
}

Failure damage_of(const std::string& ledger, const events::LedgerLoss& loss) {
  return damaged(ledger, loss.reason);
}

Presence presence_of(const std::string& ledger) {
  const auto holds_something = [&] {
    struct stat status{};
    return stat(ledger.c_str(), &status) == 0 && status.st_size > 0;
  };
  if (holds_something()) return Presence::whole;
  // The database has its first page before either of these is made, so it is looked at again after them.
  if (!exists(ledger + "-wal") && !exists(mark_path(ledger))) return Presence::never_made;
  if (holds_something()) return Presence::whole;
  return exists(ledger) ? Presence::emptied : Presence::removed;
}

Result<std::optional<events::LedgerLoss>> set_remains_aside(const std::string& ledger) {
  const Fd turn = TRY(take_turn(ledger));
  if (presence_of(ledger) != Presence::removed) return std::nullopt;
  const std::optional<Mark> mark = read_mark(ledger).value_or(std::nullopt);
  const std::string aside = fmt::format("{}.{}", ledger, to_millis(now()));
  for (const char* ending : {"-shm", "-wal", "-head"}) {
    if (rename((ledger + ending).c_str(), (aside + ending).c_str()) != 0 && errno != ENOENT)
      return fail_errno("cannot move {}{} aside", ledger, ending);
  }
  return events::LedgerLoss{
      .written = mark ? mark->link.sequence : 0,
      .reason = fmt::format("was moved or removed; its latest events are kept in {}-wal", aside)};
}

Result<Fd> take_turn(const std::string& ledger) {
  Fd turn = TRY(open_file(ledger + "-lock", O_RDWR | O_CREAT));
  TRY(Patience(ledger).lock(turn.get(), LOCK_EX));
  return turn;
}

}  // namespace cofferdam::ledger
