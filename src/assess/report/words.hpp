// Wording that the report's text and its page share. Results are raw text, which the caller escapes.
#pragma once

#include <string>
#include <utility>
#include <vector>
#include "assess/report/report.hpp"

namespace cofferdam::assess {

/// Names and their values.
using NamedTexts = std::vector<std::pair<std::string, std::string>>;

/// "started ..., took 3s, exit status 0".
std::string describe_run_span(const Report& report);
/// "+1.250s", from the run's start.
std::string describe_offset(const Report& report, Time time);
/// "exit 0", or that it has no end.
std::string describe_ending(const CommandRow& command);
/// "refused", "failed", "sent" or the status.
std::string describe_outcome(const RequestRow& request);
/// "narrowed", "widened" and so on.
std::string describe_change(const HistoryStep& step);
/// Why the report lists no secret.
std::string describe_no_secrets(const Report& report);
NamedTexts drill_figures(const events::Drill& drill);
/// What the run did in sum, and whether each figure is enforced or only observed.
NamedTexts summary_lines(const events::RunSummary& summary);

}  // namespace cofferdam::assess
