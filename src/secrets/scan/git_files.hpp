// Reads which blob git has for a path, and what that blob holds. Pure, and for the scan's worker only: the
// layouts are those of gitformat-index(5) and gitformat-pack(5), and the bytes are hostile.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace cofferdam::secrets {

/// For each of `paths` that the index has, the id of its blob, as bytes. Empty if the index is damaged.
/// `shared` is what a split index links to, if it does.
std::map<std::string, std::string> blob_ids(std::string_view index, std::string_view shared,
                                            const std::set<std::string, std::less<>>& paths);
/// The id of the shared index that a split index links to.
std::optional<std::string> shared_index_id(std::string_view index);

/// These give nothing for what is absent, damaged, no blob, or larger than `limit`.
std::optional<std::string> loose_blob(std::string_view file, std::size_t limit);
std::optional<std::string> packed_blob(std::string_view pack_index, std::string_view pack,
                                       std::string_view id, std::size_t limit);

}  // namespace cofferdam::secrets
