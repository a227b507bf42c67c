// Where a config came from, for the readers of its sections.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/os/environment.hpp"

namespace cofferdam::config {

struct Origin {
  const Environment& host;
  std::string folder;                   ///< Relative paths start here.
  std::vector<std::string> referenced;  ///< What `refer` was called with.

  [[nodiscard]] std::string resolve(std::string_view path) const { return host.resolve(path, folder); }
  /// Resolves the path of a file whose content is part of the config, such as a policy or a CA. Trust binds
  /// that content, and the file is a protected path.
  std::string refer(std::string_view path) { return referenced.emplace_back(resolve(path)); }
};

}  // namespace cofferdam::config
