// Searches git's object store for known values: a key that was committed and then removed is still there.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace cofferdam::secrets {

/// Whether the folder holds loose objects or packs.
bool is_git_object_folder(std::string_view path);

struct GitSearch {
  std::vector<std::string_view> found;
  bool whole = true;  ///< False if the file is damaged, or expands to more than the budget.
};

/// `file` is a loose object or a pack. Deltas are searched as they stand, and are not applied.
GitSearch search_git_objects(std::string_view file, const std::vector<std::string_view>& values,
                             std::uint64_t budget);

}  // namespace cofferdam::secrets
