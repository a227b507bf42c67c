// Builds an image from a Dockerfile. buildah interprets it, in namespaces with no network; each RUN step is
// handed back to us, and is a run of its own: gated, recorded, and with only the config's routes.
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
};

/// From any thread. A step that fails, or that the gate refuses, is `Fault::refused`.
Result<Image> build(const Store& store, const BuildOptions& options);

}  // namespace cofferdam::image
