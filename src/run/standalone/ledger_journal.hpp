// The journal of a gateway or hook that has no Session: the ledger, and standard error.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "authority/journal/journal.hpp"
#include "base/os/environment.hpp"
#include "ledger/events/run.hpp"
#include "ledger/store/recorder.hpp"

namespace cofferdam::run {

class LedgerJournal final : public authority::Journal {
 public:
  /// `on_failure` is called once if the ledger cannot be written, and must see to it that no more is allowed.
  LedgerJournal(const Environment& host, std::string run, std::function<void(const Error&)> on_failure);

  [[nodiscard]] const std::string& run() const { return run_; }
  Status open() { return recorder_.open(); }
  Status close() { return recorder_.close(); }
  /// `run.start`, and the taint that the run starts with.
  void record_start(events::Intent intent, const std::string& subject, bool tainted);

  Status record(events::Entry entry) override;
  void record_later(events::Entry entry) override;
  void tell(std::string_view text) override;

 private:
  const std::string run_;
  const std::string directory_;
  ledger::Recorder recorder_;
};

}  // namespace cofferdam::run
