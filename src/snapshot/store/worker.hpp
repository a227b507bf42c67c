// Archives, manifests and compressed blocks are read by a confined worker. It passes on entries and their
// content, and writes no file but an archive that is being exported.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "snapshot/store/archive.hpp"
#include "snapshot/store/manifest.hpp"

namespace cofferdam::snapshot {

/// As `read_archive`. The worker holds only `input`, and the limits are held against it too.
Result<ArchiveHeader> unpack_archive(int input, std::uint64_t max_size, EntrySink& sink,
                                     std::size_t max_entries);

/// As `replay`, for the manifest with this digest. Returns its `memory`. The worker can read only the blocks.
Result<Json> unpack_snapshot(const Blocks& blocks, const std::string& manifest, EntrySink& sink);

/// As `write_archive`.
Status pack_snapshot(const Blocks& blocks, const std::string& manifest, int output);

}  // namespace cofferdam::snapshot
