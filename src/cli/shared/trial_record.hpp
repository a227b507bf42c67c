// Puts the result of `probe` into the ledger, as a run of its own. The static probe has no ledger.
#pragma once

#include <vector>
#include "cli/command.hpp"
#include "gate/foreign/trial.hpp"
#include "ledger/events/tags.hpp"

namespace cofferdam::cli {

/// `own`, and then --campaign and --job.
std::vector<Parameter> with_tag_parameters(std::vector<Parameter> own);
Result<events::Tags> read_trial_tags(const Arguments& arguments);

/// For a campaign, a result that cannot be recorded is an error. Otherwise the user is only told.
Status record_trial(const gate::Trial& trial, const events::Tags& tags, const Environment& host);

}  // namespace cofferdam::cli
