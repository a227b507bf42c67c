// Where a secret's value comes from, as plain data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.hpp"

namespace cofferdam::secrets {

/// How an access token in a JSON file is renewed. Fields are dotted paths into that file.
struct OAuth {
  std::string token_url;
  std::string client_id;
  std::string scope;
  std::string refresh_field;
  std::string id_field;         ///< Where a new ID token goes, if the file keeps one.
  std::string refreshed_field;  ///< Where the time of the renewal goes, if the file keeps it.
  bool json = false;            ///< The request's body is JSON rather than a form.
};

struct Source {
  enum class Kind : std::uint8_t { variable, file, command };

  Kind kind = Kind::variable;
  std::string where;              ///< The variable's name, the file's absolute path, or a shell command.
  std::string directory;          ///< Where a command runs.
  std::string field;              ///< If set, the source gives JSON, and this dotted path leads to the value.
  std::string expires_field;      ///< Likewise to its expiry.
  std::optional<Millis> refresh;  ///< How long a command's answer is used.
  std::optional<OAuth> oauth;
  std::string help;  ///< What to do when it gives no value.

  /// "env:NAME", "file:PATH" or "command:...".
  [[nodiscard]] std::string describe() const;
};

}  // namespace cofferdam::secrets
