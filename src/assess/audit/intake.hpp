// Turns one ordered stream of events, a ledger's or a bundle's, into the runs of an audit.
#pragma once

#include <map>
#include <set>
#include <string>
#include "assess/audit/audit.hpp"
#include "base/text/encoding.hpp"
#include "ledger/store/ledger.hpp"
#include "ledger/store/walk.hpp"

namespace cofferdam::assess {

/// Holds only the runs that have started and not ended. Not thread-safe.
class Intake {
 public:
  /// `only` is a campaign, or empty for all that the audit takes.
  explicit Intake(Audit& audit, const std::string& only = "");

  /// `fault` says why the event does not follow from the one before; it is empty if it does.
  Status add(const ledger::StoredEvent& event, const std::string& fault = "");
  /// What is missing may have been any live run's.
  void add_gap(const std::string& fault);
  /// Hands over the runs that have no end.
  Status finish();

  /// Some of the campaigns that were passed over.
  [[nodiscard]] std::vector<std::string> other_campaigns() const { return {others_.begin(), others_.end()}; }

 private:
  struct OpenRun {
    bool is_audited = true;
    bool is_drill = false;
    ledger::RunAccount account;
    std::int64_t events = 0;
    Sha256 digest;
    std::string backend;
  };

  void classify(const ledger::Event& start, OpenRun& run);
  Status hand_over(OpenRun& run);

  Audit& audit_;
  std::set<std::string> wanted_;  ///< A run's campaign must be each of these.
  std::map<std::string, OpenRun, std::less<>> open_;
  std::set<std::string> others_;
  bool has_begun_ = false;
};

/// Follows the whole chain, and concludes the audit. A campaign that has no run is bad input.
Result<ledger::ChainCheck> audit_ledger(const ledger::Ledger& ledger, Audit& audit);

}  // namespace cofferdam::assess
