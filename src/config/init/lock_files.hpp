// The servers that a project's lock files download from.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace cofferdam::config {

/// "https://HOST" for each address of a package in those of `names` that `folder` has. It searches the text,
/// since each package manager has a format of its own. A file past the limit is passed over.
std::set<std::string> origins_in_lock_files(const std::vector<std::string>& names, const std::string& folder);

}  // namespace cofferdam::config
