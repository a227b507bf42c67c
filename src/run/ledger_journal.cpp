#include "run/ledger_journal.hpp"

#include "base/console.hpp"
#include "ledger/events/authority.hpp"

namespace cofferdam::run {

LedgerJournal::LedgerJournal(const Environment& host, std::string run,
                             std::function<void(const Error&)> on_failure)
    : run_(std::move(run)), directory_(host.directory), recorder_(host.state, std::move(on_failure)) {}

void LedgerJournal::record_start(std::string_view intent, const std::string& subject, bool tainted) {
  record_later("run.start", Json::object({{"command", Json::array({subject})},
                                          {"directory", directory_},
                                          {"intent", intent},
                                          {"version", version()}}));
  if (tainted) record_later(events::Taint{"workspace"});
}

Status LedgerJournal::record(std::string kind, Json fields) {
  record_later(std::move(kind), std::move(fields));
  return recorder_.flush();
}

void LedgerJournal::record_later(std::string kind, Json fields) {
  recorder_.add({.run = run_, .kind = std::move(kind), .fields = std::move(fields)});
}

void LedgerJournal::tell(std::string_view text) {
  notice(text);
}

}  // namespace cofferdam::run
