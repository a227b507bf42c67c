// Listing and revoking secrets from outside any run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "base/os/environment.hpp"
#include "config/sections/config.hpp"

namespace cofferdam::run {

struct SecretStatus {
  std::string name;
  std::string source;
  std::vector<std::string> fingerprints;  ///< Of the values that go by this name now; the freshest first.
  std::vector<std::string> live_runs;
  std::string last_run;
  std::string fault;     ///< Why its source gives no value, if it was read.
  bool revoked = false;  ///< The freshest value is.

  [[nodiscard]] Json to_json() const;
};

/// The secrets of `config`, of live runs and of earlier ones, by name. It runs no source's command.
Result<std::vector<SecretStatus>> list_secrets(const config::Config& config, const Environment& host);

struct RevocationOutcome {
  std::vector<std::string> fingerprints;
  std::vector<std::string> stopped;  ///< The live runs that have confirmed.
  std::vector<Error> unconfirmed;    ///< One for each live run that did not answer.
};

/// Revokes every value that goes by `name`: in `config`, in live runs, and last in each source that the
/// ledger knows. A name that nothing knows is bad input.
Result<RevocationOutcome> revoke_secret(const std::string& name, const config::Config& config,
                                        const Environment& host);
/// Takes that back.
Result<RevocationOutcome> restore_secret(const std::string& name, const Environment& host);

}  // namespace cofferdam::run
