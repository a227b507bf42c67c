#include "ledger/store/patience.hpp"

#include <sys/file.h>
#include <unistd.h>

#include "base/console/console.hpp"
#include "base/text/text.hpp"

namespace cofferdam::ledger {
namespace {

constexpr Millis silent_wait(1000);
constexpr Millis longest_wait(60'000);

}  // namespace

bool Patience::wait(int attempt) {
  if (attempt == 0) {
    silence_ = Deadline(silent_wait);
    end_ = Deadline(longest_wait);
    told_ = false;
  }
  if (silence_.passed() && !std::exchange(told_, true)) {
    notice(fmt::format("another process holds the lock of the ledger {}; waiting up to {}",
                       printable(ledger_), format_duration(longest_wait)));
  }
  // Steps far shorter than SQLite's own.
  usleep(attempt < 50 ? 200 : 3000);
  return !end_.passed();
}

Status Patience::lock(int fd, int operation) {
  for (int attempt = 0; flock(fd, operation | LOCK_NB) != 0; ++attempt) {
    if (errno != EWOULDBLOCK) return fail_errno("cannot lock the ledger {}", ledger_);
    if (!wait(attempt)) return given_up();
  }
  return {};
}

Failure Patience::given_up() const {
  return Failure(Error{fmt::format("the ledger {} is locked by another process; `fuser -v {}*` names those "
                                   "that have it open",
                                   ledger_, shell_quote({ledger_})),
                       Fault::no_answer, EBUSY});
}

}  // namespace cofferdam::ledger
