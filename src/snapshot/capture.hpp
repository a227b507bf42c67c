// Reads a home into blocks, and searches it for credentials on the way.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "snapshot/snapshot.hpp"
#include "snapshot/store/manifest.hpp"

namespace cofferdam::snapshot {

struct CapturedBlock {
  std::string digest;
  std::vector<StoredSecret> secrets;
};

/// By a digest of the paths, inodes, sizes and times of the files in a block. A block whose files are
/// unchanged need not be read again.
using KnownBlocks = std::map<std::string, CapturedBlock>;

struct Capture {
  std::vector<Entry> entries;
  std::vector<std::string> blocks;
  std::vector<StoredSecret> secrets;
  KnownBlocks known;
};

/// Adds the new blocks to `blocks` and does not publish them. Sockets, FIFOs and devices are left out, and so
/// are setuid and setgid bits. A file that also has a name outside the home is refused.
Result<Capture> capture_home(const std::string& folder, const Blocks& blocks, const KnownBlocks& known,
                             const SnapshotOptions& options);

/// Anything amiss with the file only means that nothing is known.
KnownBlocks load_known_blocks(const std::string& path, const Blocks& blocks);
/// Call after publishing.
Status save_known_blocks(const std::string& path, const KnownBlocks& known, const Blocks& blocks);

}  // namespace cofferdam::snapshot
