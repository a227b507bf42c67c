// Asks what git's own copy of a file holds. This side only opens git's files; the scan's worker reads them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "secrets/scan/scan.hpp"

namespace cofferdam::secrets {

/// The nearest folder above the real path `file` that has a `.git`.
std::optional<std::string> repository_of(const std::string& file);

/// For each of `paths` (from `top`) that git tracks, the fingerprints of the credentials in the version that
/// the index names. What is missing or damaged holds none.
Result<std::map<std::string, std::set<std::string>>> tracked_credentials(
    const std::string& top, const std::vector<std::string>& paths, std::uint64_t max_size,
    ScanWorker& worker);

}  // namespace cofferdam::secrets
