// The questions that a person is asked on the way to a first run.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "config/init/init.hpp"
#include "config/trust/trust.hpp"

namespace cofferdam::cli {

/// Fills in what `options` leaves open by asking.
void ask_init_questions(config::InitOptions& options, const Environment& host);
void show_draft(const config::Draft& draft);
void show_review(const config::Config& config, const config::TrustReview& review);

/// For `run` with no --config, before the config is chosen. At a terminal it offers `init` if `command`
/// starts a known agent and there is no config, and `trust` if the config needs it. Elsewhere it only names
/// `init`.
Status offer_init(const std::vector<std::string>& command, const Environment& host);

}  // namespace cofferdam::cli
