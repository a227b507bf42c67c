#include "run/standalone/ledger_journal.hpp"

#include "base/console/console.hpp"
#include "ledger/events/authority.hpp"

namespace cofferdam::run {

LedgerJournal::LedgerJournal(const Environment& host, std::string run,
                             std::function<void(const Error&)> on_failure)
    : run_(std::move(run)), directory_(host.directory), recorder_(host.state, std::move(on_failure)) {}

void LedgerJournal::record_start(events::Intent intent, const std::string& subject, bool tainted) {
  record_later(events::RunStart{
      .command = {subject}, .directory = directory_, .intent = intent, .version = std::string(version())});
  if (tainted) record_later(events::Taint{"workspace"});
}

Status LedgerJournal::record(events::Entry entry) {
  record_later(std::move(entry));
  return recorder_.flush();
}

void LedgerJournal::record_later(events::Entry entry) {
  recorder_.add({run_, std::move(entry)});
}

void LedgerJournal::tell(std::string_view text) {
  notice(text);
}

}  // namespace cofferdam::run
