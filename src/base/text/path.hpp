// Paths as text. Nothing here touches the file system.
#pragma once

#include <string>
#include <string_view>

namespace cofferdam {

/// `right` if it is absolute or `left` is empty.
std::string join_path(std::string_view left, std::string_view right);
/// "/a" for "/a/b", "/" for "/a", and "" for "a".
std::string parent_path(std::string_view path);
std::string file_name(std::string_view path);
/// Removes ".", "..", doubled and trailing slashes.
std::string normalise_path(std::string_view path);
/// Whether `path` is `folder` or lies beneath it. Both must be normalised.
bool is_within(std::string_view path, std::string_view folder);
/// The rest of `path` below `folder`, with no leading slash. Requires `is_within(path, folder)`.
std::string relative_path(std::string_view path, std::string_view folder);

}  // namespace cofferdam
