// The secrets of a run, for the other parts.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "run/context/part.hpp"
#include "secrets/match/matcher.hpp"
#include "secrets/secret.hpp"

namespace cofferdam::run {

/// Why a value is watched.
enum class SecretOrigin { brokered, canary, found, sample };

struct KnownSecret {
  std::string name;
  SecretOrigin origin;
  std::string fingerprint;  ///< Of its latest value.
  std::string placeholder;  ///< Empty unless it is brokered.
  bool revoked = false;
};

/// Thread-safe. Placeholders exist once this part has planned, and brokered values once it has attached.
class SecretsPart : public Part {
 public:
  [[nodiscard]] virtual std::vector<KnownSecret> known() const = 0;
  /// The credential to send now. Nothing if it is revoked, or if no brokered secret has that name.
  [[nodiscard]] virtual std::optional<secrets::Secret> value(std::string_view name) const = 0;
  /// All that must not leave: each value of every origin, revoked and replaced ones too.
  [[nodiscard]] virtual std::vector<secrets::Watched> watched() const = 0;
  /// Finds what `watched` lists now. Never null.
  [[nodiscard]] virtual std::shared_ptr<const secrets::Matcher> matcher() const = 0;

  /// Adds canaries or credentials found in reach, at any step, and records `secret.declared` for each but a
  /// sample. A value that is watched already keeps its first name.
  virtual void watch(std::vector<secrets::Watched> values, SecretOrigin origin) = 0;
  /// `changed` is called after each refresh, revocation or `watch`, on the thread that caused it and with no
  /// lock held; never after this part has finished. `secret revoke` reports success once it has returned.
  virtual void subscribe(std::function<void()> changed) = 0;
};

}  // namespace cofferdam::run
