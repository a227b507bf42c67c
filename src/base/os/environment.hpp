// What the process was started with. `main` captures it and hands it down; nothing else calls getenv.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace cofferdam {

using Variables = std::map<std::string, std::string, std::less<>>;

struct Environment {
  Variables variables;
  std::string home;
  std::string directory;  ///< The working directory, with symlinks resolved.
  std::string state;      ///< $XDG_STATE_HOME/cofferdam. It may not exist yet.

  static Result<Environment> capture();

  [[nodiscard]] std::optional<std::string> get(std::string_view name) const;
  /// Makes `path` absolute and normal: "~" is the home folder, and a relative path starts at `base`.
  [[nodiscard]] std::string resolve(std::string_view path, std::string_view base) const;
  /// The path of a folder under the state folder, made private to the user if it is new.
  [[nodiscard]] Result<std::string> state_folder(std::string_view name) const;
  /// Searches PATH as a shell does.
  [[nodiscard]] std::optional<std::string> find_program(std::string_view name) const;
};

std::string_view version();

}  // namespace cofferdam
