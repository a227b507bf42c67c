// A snapshot as a tar archive: `snapshot.json` first, and then the files under `home/`. Only the worker of
// worker.hpp calls these.
#pragma once

#include <cstdint>
#include <string>

#include "base/json/record.hpp"
#include "snapshot/store/manifest.hpp"

namespace cofferdam::snapshot {

/// Past this size, an archive may unpack to at most `max_expansion` times its own.
inline constexpr std::uint64_t expansion_allowance = std::uint64_t{256} << 20;
inline constexpr std::uint64_t max_expansion = 500;

struct ArchiveHeader {
  std::string digest;  ///< Of the manifest.
  std::string name;
  Json memory;

  void fields(Shape& shape);
};

/// Compressed with zstd.
Status write_archive(const std::string& digest, const Manifest& manifest, const Blocks& blocks, int output);

/// Takes zstd, gzip or no compression. Passes on each entry as it is stated, so the sink must trust none.
/// Hard links, content of more than `max_size` bytes, and more than `max_entries` entries are bad input.
Result<ArchiveHeader> read_archive(int input, std::uint64_t max_size, EntrySink& sink,
                                   std::size_t max_entries = max_snapshot_entries);

}  // namespace cofferdam::snapshot
