// Finding files by a shell's patterns.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cofferdam {

/// What exists below `folder` and matches `pattern`, which may have `*`, `?`, `[...]` and `{a,b}`. The
/// folder's own name is taken literally.
std::vector<std::string> matching_paths(std::string_view folder, std::string_view pattern);

}  // namespace cofferdam
