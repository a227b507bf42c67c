// The content of snapshots: zstd files, each named by the SHA-256 of what it unpacks to.
#pragma once

#include <cstddef>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "base/error.hpp"

struct ZSTD_CCtx_s;

namespace cofferdam::snapshot {

/// Its working memory is worth keeping from one block to the next. One for each thread.
class Compressor {
 public:
  Compressor();
  /// Good until the next call.
  Result<std::string_view> compress(std::string_view bytes);

 private:
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> context_;
  std::string buffer_;
};

/// New blocks gather in a folder of their own and are published together, so a save that is refused or
/// killed adds nothing. The caller holds the store's lock; its threads may share this.
class Blocks {
 public:
  explicit Blocks(std::string store) : store_(std::move(store)) {}

  [[nodiscard]] const std::string& store() const { return store_; }
  [[nodiscard]] std::string published() const { return store_ + "/blocks"; }

  /// Only the worker of worker.hpp decompresses. Verified. A block that is missing, damaged or
  /// larger than `limit` is bad input.
  [[nodiscard]] Result<std::string> read(const std::string& digest, std::size_t limit) const;
  /// Changes whenever a published block's file does; empty if there is none.
  [[nodiscard]] std::string stamp(const std::string& digest) const;

  /// Drops whatever was added and not published.
  Status reset() const;
  /// Returns the digest. A block that is there already, byte for byte, is not written again.
  Result<std::string> add(std::string_view bytes, Compressor& compressor) const;
  /// Durable on return.
  Status publish() const;
  Status remove_all_but(const std::set<std::string>& digests) const;

 private:
  [[nodiscard]] std::string incoming() const { return store_ + "/incoming"; }

  std::string store_;
};

}  // namespace cofferdam::snapshot
