// Tells the sample keys that projects and packages publish from a user's own. docs/reference/credentials.md
// gives the rule and its reasons.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "secrets/scan/scan.hpp"

namespace cofferdam::secrets {

/// Whether anybody could have made it for themselves: it is no provider's token, and lies in no login file.
bool could_be_self_made(const Finding& finding);

/// The paths at which one of `options.known` was found. That may be a whole file, of which a detector reports
/// a part, so nothing there is harmless.
std::set<std::string> files_with_known(const std::vector<Finding>& findings, const ScanOptions& options);

enum class TreeKind : std::uint8_t {
  ordinary,
  installation,  ///< A program's, a toolchain's, or a package manager's cache.
};

/// Sets `sample` in what `scan` found under `root`.
Status mark_samples(std::vector<Finding>& findings, const std::string& root, TreeKind kind,
                    const ScanOptions& options);

}  // namespace cofferdam::secrets
