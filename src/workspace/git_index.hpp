// Git's index, read only far enough to tell a refresh from a change. `git status` rewrites the file, inside
// the sandbox and outside, and that must count neither as a change nor as a conflict.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace cofferdam::workspace {

inline constexpr std::size_t max_git_index = std::size_t{512} << 20;

/// A digest of the paths, modes, object ids and flags, without the cached file times. For bytes that are not
/// understood in full, it is a digest of those bytes.
std::string git_index_digest(std::string_view bytes);

}  // namespace cofferdam::workspace
