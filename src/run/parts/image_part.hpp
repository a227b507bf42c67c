// What other parts may ask of a run's image. A run with none has `spec.image` empty, and asks nothing.
#pragma once

#include <string>
#include <vector>
#include "gate/credentials/reach.hpp"
#include "run/context/part.hpp"

namespace cofferdam::run {

class ImagePart : public Part {
 public:
  /// In the workspace's `plan`, which holds the sandbox's lock: fills in `spec.image`, the home and the
  /// variables. `sandbox` is the folder in which the root is kept, or empty. Returns what taints the root.
  virtual Result<std::vector<std::string>> lay_root(sandbox::Spec& spec, const std::string& sandbox) = 0;

  /// Adds what the root and the volumes hold, and marks what the image's author put into the variables.
  virtual void add_to(gate::Reach& reach) const = 0;
};

}  // namespace cofferdam::run
