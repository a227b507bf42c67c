// What runs write into the caches of `[files] cache`. It goes to a layer in the state folder, over the host's
// cache, which is only read. A project keeps its layers, and no other project sees them.
#pragma once

#include <cstddef>
#include <string>

#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "base/os/fd.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::run {

/// One run's layers. Runs at the same time get different ones, since overlays cannot share a layer.
class CacheLayers {
 public:
  /// With no `project`, the layers start empty and `release` removes them.
  static Result<CacheLayers> take(const Environment& host, const std::string& project);

  /// Gives `cache` its upper layer, and an empty source if it has none.
  Status lay_over(sandbox::Mount& cache) const;
  /// Once nothing has them mounted.
  Status release();

 private:
  CacheLayers(std::string folder, Fd lock, bool kept)
      : folder_(std::move(folder)), lock_(std::move(lock)), kept_(kept) {}

  std::string folder_;
  Fd lock_;
  bool kept_;
};

struct ClearedCaches {
  std::size_t removed = 0;
  std::size_t in_use = 0;
};
/// Removes the layers of `project`, or with none those of all projects, but for those that a run is using.
Result<ClearedCaches> clear_cache_layers(const Environment& host, const std::string& project);

}  // namespace cofferdam::run
