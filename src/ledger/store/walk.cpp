#include "ledger/store/walk.hpp"

#include "ledger/store/loss.hpp"

namespace cofferdam::ledger {
namespace {

constexpr std::int64_t events_per_progress = 4096;

class ChainWalker {
 public:
  ChainWalker(Database& database, const ChainWalk& walk)
      : database_(database), walk_(walk), check_{.from = walk.after + 1, .last = {walk.after, ""}} {}

  Status walk(const std::optional<Mark>& mark) {
    const Link head = TRY(read_head(database_));
    if (auto before = TRY(stored_link(database_, walk_.after))) check_.last = std::move(*before);
    TRY(database_.run(
        "SELECT seq, time, run, kind, fields, hash FROM events WHERE seq > ? ORDER BY seq LIMIT ?",
        {walk_.after, walk_.limit},
        [&](const Row& row) { return step(StoredEvent::in(row), head.sequence); }));
    if (followed_ == walk_.limit) return {};
    if (head.sequence != check_.last.sequence || head.hash != check_.last.hash) {
      note(fmt::format("the chain ends at event {}, but {} were written", check_.last.sequence,
                       head.sequence));
    }
    if (const auto loss = mark ? TRY(find_loss(database_, *mark)) : std::nullopt)
      note("the ledger " + loss->reason);
    return {};
  }

  void note(const std::string& fault) {
    if (!check_.fault) check_.fault = fault;
  }
  [[nodiscard]] const ChainCheck& check() const { return check_; }

 private:
  Status step(const StoredEvent& event, std::int64_t head) {
    Link next = next_link(check_.last, event.time, event.run, event.kind, event.fields);
    std::string fault;
    if (event.sequence > next.sequence + 1) {
      fault = fmt::format("events {} to {} are missing", next.sequence, event.sequence - 1);
    } else if (event.sequence != next.sequence) {
      fault = fmt::format("event {} is missing", next.sequence);
    } else if (event.hash != next.hash) {
      fault = fmt::format("event {} was changed", next.sequence);
    }
    if (!fault.empty()) {
      note(fault);
      next = {event.sequence, std::string(event.hash)};
    }
    check_.last = std::move(next);
    ++followed_;
    if (followed_ % events_per_progress == 0 && walk_.progress && head - walk_.after >= followed_)
      walk_.progress(static_cast<std::size_t>(followed_), static_cast<std::size_t>(head - walk_.after));
    return walk_.visit ? walk_.visit(event, fault) : Status();
  }

  Database& database_;
  const ChainWalk& walk_;
  ChainCheck check_;
  std::int64_t followed_ = 0;
};

}  // namespace

StoredEvent StoredEvent::in(const Row& row) {
  return {row.integer(0), row.integer(1), row.text(2), row.text(3), row.text(4), row.text(5)};
}

Event StoredEvent::read() const {
  // What is not JSON at all is kept as its text, which no kind takes for its fields.
  Result<Json> parsed = parse_json(fields, {.max_depth = 256});
  Event event(std::string(run),
              events::Entry::read(std::string(kind), parsed ? std::move(*parsed) : Json(fields)),
              from_millis(time));
  event.sequence = sequence;
  return event;
}

void ChainCheck::fields(Shape& shape) {
  bool holds = ok();
  shape.field("ok", holds);
  shape.field("from", from);
  shape.field("to", last.sequence);
  shape.field("head", last.hash);
  shape.defaulted("fault", fault);
}

Result<std::optional<Link>> stored_link(Database& database, std::int64_t sequence) {
  std::optional<Link> link;
  TRY(database.run("SELECT hash FROM events WHERE seq = ?", {sequence}, [&](const Row& row) -> Status {
    link = Link{sequence, std::string(row.text(0))};
    return {};
  }));
  return link;
}

Result<ChainCheck> walk_chain(const Ledger& ledger, const ChainWalk& walk) {
  const std::optional<Mark> mark = TRY(read_mark(ledger.path()));
  Database database = TRY(Database::open(ledger.path()));
  ChainWalker walker(database, walk);
  const Status walked = database.transaction("BEGIN", [&] { return walker.walk(mark); });
  for (const Status& status : {walked, ledger.check_writable()}) {
    if (!status && status.error().code != EBADMSG) return Failure(status.error());
    if (!status) walker.note(status.error().message);
  }
  return walker.check();
}

}  // namespace cofferdam::ledger
