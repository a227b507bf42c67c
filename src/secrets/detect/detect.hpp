// Recognises credentials in text by their formats. Pure: no file is opened and no provider is asked.
// docs/reference/credentials.md lists the kinds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/json/json.hpp"
#include "secrets/detect/places.hpp"

namespace cofferdam {
class Shape;
}

namespace cofferdam::secrets {

/// A token that states an expiry no further away than this does not stop a run.
inline constexpr Millis short_lifetime = std::chrono::hours(1);

/// The kind of a finding that only a known value revealed; see `ScanOptions::known`.
inline constexpr std::string_view known_value_kind = "configured-secret";

/// Why a finding is taken for a sample; see secrets/scan/samples.hpp.
enum class Sample : std::uint8_t {
  no,
  untracked,  ///< No sample, but it would be one if git had it.
  tests,
  package,
  copy,  ///< A build's copy of one of the tests'.
};

/// Where a credential is and what it is. It never holds the value, so it may be printed and stored.
struct Finding {
  std::string path;      ///< As given to `detect`; "$NAME" for a variable.
  std::size_t line = 0;  ///< From 1; 0 for a variable.
  std::string kind;      ///< "github-token".
  std::string fingerprint;
  std::optional<Time> expires;  ///< Only if the token states it.
  bool encoded = false;         ///< The file holds the value in another form, such as base64 or UTF-16.
  Sample sample = Sample::no;

  [[nodiscard]] bool is_sample() const { return sample >= Sample::tests; }
  [[nodiscard]] bool is_long_lived(Time at) const { return !expires || *expires > at + short_lifetime; }
  /// What a worker answers and the cache keeps: all but the path, and whether it is a sample.
  void fields(Shape& shape);
  /// "PATH:LINE" or "$NAME", safe to print.
  [[nodiscard]] std::string place() const;
  /// One line: the place, the kind, the fingerprint, any expiry, and whether it is a sample.
  [[nodiscard]] std::string describe(Time at) const;
  /// `{path, line, kind, fingerprint}`, with `expires` if known, and `sample` and `sample_of` for a sample.
  [[nodiscard]] Json to_json() const;
};

struct Detection {
  Finding finding;
  std::string value;  ///< For a private key, its base64 text without line breaks.

  void fields(Shape& shape);
};

/// The credentials in `text`, in order of line, each value once a line. `path` is copied into the findings,
/// and selects the stricter rules of a credential file such as .netrc. Takes time linear in `text`.
std::vector<Detection> detect(std::string_view text, std::string_view path = "");
/// The same by the rules of `role`, with no path.
std::vector<Detection> detect(std::string_view text, FileRole role);

/// As `detect`. A name such as DEPLOY_TOKEN also marks a value of no known format as a credential.
std::vector<Detection> detect_variable(std::string_view name, std::string_view value);

}  // namespace cofferdam::secrets
