// Recognises credentials in text by their formats. Pure: no file is opened and no provider is asked.
// docs/credentials.md lists the kinds.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/json.hpp"

namespace cofferdam::secrets {

/// A token that states an expiry no further away than this does not stop a run.
inline constexpr Millis short_lifetime = std::chrono::hours(1);

/// Where a credential is and what it is. It never holds the value, so it may be printed and stored.
struct Finding {
  std::string path;      ///< As given to `detect`; "$NAME" for a variable.
  std::size_t line = 0;  ///< From 1; 0 for a variable.
  std::string kind;      ///< "github-token".
  std::string fingerprint;
  std::optional<Time> expires;  ///< Only if the token states it.

  [[nodiscard]] bool is_long_lived(Time at) const { return !expires || *expires > at + short_lifetime; }
  /// "PATH:LINE" or "$NAME", safe to print.
  [[nodiscard]] std::string place() const;
  /// One line: the place, the kind, the fingerprint and any expiry.
  [[nodiscard]] std::string describe(Time at) const;
  /// `{path, line, kind, fingerprint}`, and `expires` if known.
  [[nodiscard]] Json to_json() const;
};

struct Detection {
  Finding finding;
  std::string value;  ///< For a private key, its base64 text without line breaks.
};

/// The credentials in `text`, in order of line, each value once a line. `path` is copied into the findings,
/// and selects the stricter rules of a credential file such as .netrc. Takes time linear in `text`.
std::vector<Detection> detect(std::string_view text, std::string_view path = "");

/// As `detect`. A name such as DEPLOY_TOKEN also marks a value of no known format as a credential.
std::vector<Detection> detect_variable(std::string_view name, std::string_view value);

}  // namespace cofferdam::secrets
