// A config that is merely found in a project can hand out the user's secrets, so it needs a yes first. The
// yes binds its path, its content and the files that it refers to.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "config/sections/config.hpp"

namespace cofferdam::config {

enum class Standing {
  trusted,   ///< As it was when the user said yes.
  narrowed,  ///< Changed, and proven to allow nothing more.
  changed,
  unknown,  ///< Never trusted.
};

struct TrustReview {
  Standing standing = Standing::unknown;
  /// In plain words, what it grants beyond the trusted version; all that it grants if there is none.
  std::vector<std::string> changes;
  Json approved;  ///< Of one that is narrowed: the trusted version, as its record has it.

  [[nodiscard]] bool usable() const {
    return standing == Standing::trusted || standing == Standing::narrowed;
  }
};

Result<TrustReview> review_trust(const Config& config, const Environment& host);
/// Refuses unless the config is usable, and says what it adds. Otherwise it returns what `Config::approved`
/// must be.
Result<Json> require_trust(const Config& config, const Environment& host);
/// Makes a run check the routes and rules in `approved` beside those of `config`, its tool servers' too, so
/// that a fault in the prover grants nothing. Null changes nothing.
Status hold_to_approved(Config& config, const Json& approved);
Status grant_trust(const Config& config, const Environment& host);
/// False if the config at `path` was not trusted.
Result<bool> withdraw_trust(const std::string& path, const Environment& host);

/// What a command runs with: `given` if there is one, else a found config if it is trusted, else the
/// defaults.
Result<Config> choose_config(const std::optional<std::string>& given, const Environment& host);

}  // namespace cofferdam::config
