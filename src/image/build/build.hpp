// Builds an image from a Dockerfile. buildah interprets it, with no network and none of the user's files;
// each RUN step is handed back to us, and is a run of its own: gated, recorded, and with only the config's
// routes.
#pragma once

#include <string>
#include <vector>

#include "base/os/environment.hpp"
#include "image/store/store.hpp"

namespace cofferdam::image {

struct BuildOptions {
  std::string context;  ///< An absolute folder.
  std::string file;     ///< Absolute, or from the context. Empty for its Dockerfile or Containerfile.
  Variables arguments;
  Variables labels;
  std::string target;  ///< The stage to stop at.
  std::vector<std::string> names;
  bool use_cache = true;
  bool pull = false;  ///< Ask the registry for each base, even if the store has it.
  /// An encoded `fleet::Launch`. Each step gets its config's routes, secrets, limits and gate, and its owner.
  Json launch;
  Progress progress;
  /// For a caller that may not see the whole store: it stands for the store's own look-up of each base. Such
  /// a build shares no cache with another. May be empty.
  std::function<Result<Image>(std::string_view reference)> find_base;
};

/// From any thread. A step that fails, or that the gate refuses, is `Fault::refused`.
Result<Image> build(const Store& store, const BuildOptions& options);

/// Refuses while a build runs.
Status clear_build_cache(const Environment& host);

}  // namespace cofferdam::image
