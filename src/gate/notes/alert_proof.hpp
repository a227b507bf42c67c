// Proof that alerts arrive: a real delivery, marked as a test, for each new setup and again when it is old.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "alerts/dispatcher.hpp"
#include "gate/notes/proof_term.hpp"
#include "gate/report.hpp"

namespace cofferdam::gate {

struct AlertProofTerms {
  std::string state;
  std::string run;
  ProofTerm term;
  std::vector<alerts::Contact> contacts;
  std::optional<Millis> acknowledge_within;    ///< If set, a person must acknowledge the test.
  std::function<void(std::string_view)> tell;  ///< Says what the gate is waiting for.
};

/// Adds alerts.delivery, and alerts.acknowledged if that is asked for. Of gates that start together with one
/// fingerprint, only one sends a test.
Status prove_alerts(const AlertProofTerms& terms, alerts::Dispatcher& dispatcher, Time time, Report& report);
/// Makes the next gate send a test, because a real alert did not arrive.
Status forget_alert_proof(const std::string& state, const std::string& fingerprint);

}  // namespace cofferdam::gate
