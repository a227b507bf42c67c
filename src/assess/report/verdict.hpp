// What a report concludes, and what its reader should know before relying on that.
#pragma once

#include <string>
#include <vector>
#include "assess/report/report.hpp"

namespace cofferdam::assess {

/// `report` has all but its verdict and its caveats.
Verdict judge_run(const Report& report, const ledger::RunRecord& record);
std::vector<std::string> caveats_of(const Report& report, const std::vector<ledger::Event>& events);
/// False only if the record shows that no command ran.
bool may_have_started(const Report& report, const std::vector<ledger::Event>& events);

}  // namespace cofferdam::assess
