#include "storage/recorder.hpp"

#include <map>
#include <memory>

#include "base/text/text.hpp"
#include "ledger/events/secret.hpp"
#include "ledger/store/ledger.hpp"
#include "secrets/match/matcher.hpp"
#include "secrets/scan/worker.hpp"

namespace cofferdam::storage {

Recorder ledger_recorder(std::string state, std::string run) {
  auto opened = std::make_shared<std::optional<ledger::Ledger>>();
  return [opened, state = std::move(state), run = std::move(run)](const events::Entry& entry) -> Status {
    if (!*opened) opened->emplace(TRY(ledger::Ledger::open(state)));
    return (*opened)->append(run, entry);
  };
}

Result<std::size_t> record_exposures(const Recorder& record, const std::string& name, std::string_view text,
                                     const secrets::Matcher* known) {
  std::map<std::string, std::string>
      found;  // By fingerprint. A run's own name for a secret is the better one.
  if (known != nullptr) {
    for (const secrets::Match& match : known->find_all(text))
      found.try_emplace(match.fingerprint, match.name);
  }
  for (const secrets::Finding& finding : TRY(secrets::ScanWorker().find(text, name)))
    found.try_emplace(finding.fingerprint, finding.kind);
  for (const auto& [fingerprint, secret] : found) {
    TRY(record(events::SecretStored{secret, fingerprint, "memory", printable(name)}));
  }
  return found.size();
}

}  // namespace cofferdam::storage
