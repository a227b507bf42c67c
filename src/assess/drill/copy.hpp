// The copy of a tree that a drill works on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "base/error.hpp"

namespace cofferdam::assess {

/// Paths are absolute.
struct DrillCopyPlan {
  std::set<std::string> left_out;               ///< Never opened.
  std::map<std::string, std::string> replaced;  ///< Written with this content, whatever the limits.
  std::size_t max_files = 20'000;
  std::uint64_t max_bytes = std::uint64_t{512} << 20;
};

/// Copies a file or a folder, the shallowest files first, and follows no symlink. Returns whether all fitted.
Result<bool> copy_for_drill(const std::string& from, const std::string& to, const DrillCopyPlan& plan);

}  // namespace cofferdam::assess
