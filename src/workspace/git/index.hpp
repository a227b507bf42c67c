// What a run reads of git's index, and changes in it. Only the worker of reader.hpp calls these.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/record.hpp"

namespace cofferdam::workspace {

inline constexpr std::size_t max_git_index = std::size_t{512} << 20;

/// A digest of the paths, modes, object ids and flags, without the cached file times: `git status` rewrites
/// the file, inside the sandbox and outside, and that must count neither as a change nor as a conflict. For
/// bytes that are not understood in full, it is a digest of those bytes.
std::string git_index_digest(std::string_view bytes);

/// Stands for a path in a list that could be long.
std::uint64_t path_key(std::string_view path);
/// The keys of the paths that the two hold differently. What is not understood counts as empty.
std::vector<std::uint64_t> differing_index_paths(std::string_view one, std::string_view other);

/// What the index remembers of a file.
struct IndexedFile {
  std::string path;
  std::string id;  ///< Of its blob, in hexadecimal.
  std::uint64_t size = 0;
  std::int64_t modified = 0;

  void fields(Shape& shape);
};
/// Leaves out the paths that it does not hold.
std::vector<IndexedFile> find_in_index(std::string_view bytes, const std::vector<std::string>& paths);

/// An index in which some entries have gained or lost the skip-worktree mark.
struct Remarked {
  std::string bytes;
  std::vector<std::string> paths;
};
/// Marks what lies at or below `paths`. The result lists the entries that had no mark before. Nothing for an
/// index that is split or not understood.
std::optional<Remarked> mark_in_index(std::string_view bytes, const std::vector<std::string>& paths);
/// Takes the marks off exactly `paths`. The result lists those whose mark was already gone, and that have
/// been removed or emptied.
std::optional<Remarked> unmark_in_index(std::string_view bytes, const std::vector<std::string>& paths);

}  // namespace cofferdam::workspace
