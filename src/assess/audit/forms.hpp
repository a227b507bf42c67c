// An audit as JSON, CSV, text and one page. Each is written as it is read, and keeps the agents' text as
// text.
#pragma once

#include <string>
#include <vector>
#include "assess/audit/audit.hpp"
#include "assess/audit/output.hpp"

namespace cofferdam::assess {

/// What the events came from, for an audit of bundles.
struct AuditSources {
  std::size_t bundles = 0;
  bool signatures_checked = false;

  /// One sentence; empty for a ledger.
  [[nodiscard]] std::string describe() const;
};

/// One line. With no `sources` it depends on the events alone, so that a bundle's can be computed again.
Status write_audit_json(Audit& audit, Output& output, const AuditSources& sources = {});
/// A row for each run, the findings first.
Status write_audit_csv(Audit& audit, Output& output);
Status write_audit_text(Audit& audit, Output& output, const AuditSources& sources);
/// It has no script and loads nothing.
Status write_audit_page(Audit& audit, Output& output, const AuditSources& sources);

/// "5 of 2000 runs need a look".
std::string audit_headline(const AuditSummary& summary);
/// "2000 runs from ... to ..., of which 1999 passed the gate, 1999 under gVisor".
std::string describe_audit_span(const AuditSummary& summary);
/// "a (RUN), b (RUN) and 7 more".
std::string describe_examples(const FindingGroup& group);
/// A quoted cell that no spreadsheet takes for a formula.
std::string csv_cell(std::string_view text);

}  // namespace cofferdam::assess
