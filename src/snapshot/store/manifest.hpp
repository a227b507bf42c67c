// What a snapshot holds. The content of its files, end to end in the order of the entries, is the content of
// its blocks.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/record.hpp"
#include "snapshot/store/blocks.hpp"
#include "storage/tree.hpp"

namespace cofferdam::snapshot {

inline constexpr int snapshot_version = 1;
inline constexpr std::size_t max_block = std::size_t{4} << 20;
inline constexpr std::size_t max_manifest = std::size_t{1} << 30;
inline constexpr std::size_t max_snapshot_entries = 2'000'000;

/// A file, a link or a folder. Of its node, a manifest keeps type, mode, size and time.
struct Entry {
  std::string path;
  storage::Node node;
  std::string target;
};

struct Manifest {
  std::string name;
  Json memory;  ///< From `pack_home_labels`.
  std::vector<Entry> entries;
  std::vector<std::string> blocks;

  /// The same for equal manifests; its digest gives the snapshot's id.
  [[nodiscard]] std::string text() const;
  static Result<Manifest> parse(std::string_view text);
  void fields(Shape& shape);
};

/// Receives entries in order, each file followed by its content in pieces.
class EntrySink {
 public:
  virtual ~EntrySink() = default;
  virtual Status begin(const Entry& entry) = 0;
  virtual Status write(std::string_view bytes) = 0;
  virtual Status finish() = 0;
};

/// Verifies each block before any of it is passed on.
Status replay(const Manifest& manifest, const Blocks& blocks, EntrySink& sink);

}  // namespace cofferdam::snapshot
