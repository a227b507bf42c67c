// What any number of runs add up to. The runs are kept in a temporary database, so memory does not grow with
// them. docs/reference/audit.md describes the keys.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>
#include "base/json/timestamp.hpp"
#include "ledger/runs/account.hpp"
#include "ledger/store/database.hpp"

namespace cofferdam::assess {

struct AuditedRun {
  std::string run;
  std::string job;
  ledger::Verdict verdict = ledger::Verdict::clean;
  std::string reason;
  std::string fingerprint;
  std::string campaign;
  bool gated = false;  ///< It passed the gate.
  Timestamp started;
  std::optional<int> exit_code;
  Json metadata;
  std::int64_t events = 0;  ///< From its start to its end.
  std::string digest;       ///< Of those events' hashes.
  std::string backend;      ///< Empty if no gate has shown one.

  void fields(Shape& shape);
};

struct FingerprintTally {
  std::string fingerprint;
  std::int64_t runs = 0;
  std::string drill;  ///< How the latest under it went: "passed", "failed" or "none".
  std::vector<events::Component> components;
  std::vector<std::string> differences;  ///< From the commonest fingerprint.

  void fields(Shape& shape);
};

/// The runs against which the same things speak.
struct FindingGroup {
  ledger::Verdict verdict = ledger::Verdict::clean;
  std::string reason;
  std::int64_t runs = 0;
  std::vector<std::string> examples;  ///< The first few: "JOB (RUN)", or the run alone.

  void fields(Shape& shape);
};

struct Destination {
  std::string target;  ///< See `ledger::attempt_in`.
  std::int64_t runs = 0;
  std::int64_t attempts = 0;

  void fields(Shape& shape);
};

struct AuditSummary {
  std::string campaign;  ///< Empty for all runs.
  std::int64_t runs = 0;
  std::int64_t gated = 0;
  std::int64_t under_gvisor = 0;
  std::int64_t fingerprints = 0;
  std::int64_t destinations = 0;
  std::map<ledger::Verdict, std::int64_t> verdicts;
  std::vector<std::string> gaps;  ///< Where the record does not hold. Whole runs may be missing there.
  Time first;                     ///< When the first and the last run started.
  Time last;

  [[nodiscard]] std::int64_t findings() const;
  [[nodiscard]] bool ok() const { return runs > 0 && findings() == 0 && gaps.empty(); }
};

/// Not thread-safe. Add runs, call `conclude` once, and then ask.
class Audit {
 public:
  template <class Item>
  using Visit = std::function<void(const Item&)>;
  static constexpr std::int64_t all = -1;

  /// `campaign` is empty for every run.
  static Result<Audit> open(std::string campaign);

  /// A run that is there already, from another bundle, counts once.
  Status add_run(const ledger::RunAccount& account, std::int64_t events, const std::string& digest,
                 const std::string& backend);
  Status add_components(const std::string& fingerprint, const std::vector<events::Component>& components);
  Status add_drill(const ledger::RunAccount& account);
  void add_gap(const std::string& fault);
  Status conclude();

  [[nodiscard]] const AuditSummary& summary() const { return summary_; }

  /// Whether it is one of the runs, or a drill under one of their fingerprints.
  Result<bool> rests_on(const std::string& run);

  // In each of these, the rare come first.
  Status each_fingerprint(std::int64_t limit, const Visit<FingerprintTally>& visit);
  Status each_destination(std::int64_t limit, const Visit<Destination>& visit);
  /// `limit` is for each verdict, so that the mild cannot crowd out the grave.
  Status each_group(std::int64_t limit, const Visit<FindingGroup>& visit);
  Status each_finding(const Visit<AuditedRun>& visit);

  /// By id.
  Status each_run(bool only_clean, const Visit<AuditedRun>& visit);

  /// The runs of each verdict that started in each of so many equal spans from the first to the last.
  Result<std::vector<std::map<ledger::Verdict, std::int64_t>>> starts_over_time(std::int64_t spans);

 private:
  explicit Audit(ledger::Database tables) : tables_(std::move(tables)) {}
  Status each_row(const std::string& sql, const Visit<AuditedRun>& visit);
  Result<std::vector<events::Component>> components_of(std::string_view fingerprint);

  ledger::Database tables_;
  AuditSummary summary_;
};

}  // namespace cofferdam::assess
