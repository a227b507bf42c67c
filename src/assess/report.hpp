// The report of one run: as data, as text and as one self-contained page.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"
#include "ledger/ledger.hpp"

namespace cofferdam::assess {

/// `{run, command, verdict: {level, headline, reasons}, gate, secrets, totals, timeline, policies, measures,
/// drills}` from one run's events; docs/evidence.md describes each.
Json build_report(const std::vector<ledger::Event>& events);
/// `run` is an id or its start; empty for the latest. Adds the latest measurements made outside any run.
Result<Json> load_report(const ledger::Ledger& ledger, const std::string& run);

/// Safe to print on a terminal.
std::string report_as_text(const Json& report);
/// The page has no script and loads nothing.
std::string report_as_html(const Json& report);
/// The page's style sheet, for other pages that should look alike.
std::string_view report_style();

}  // namespace cofferdam::assess
