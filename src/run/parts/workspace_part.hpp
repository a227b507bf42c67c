// What other parts may ask of the workspace.
#pragma once

#include "run/context/part.hpp"

namespace cofferdam::workspace {
class Stage;
}

namespace cofferdam::run {

class WorkspacePart : public Part {
 public:
  /// From its `plan` to its `finish`. Null for a run with no workspace.
  virtual workspace::Stage* stage() = 0;
  /// Whether the home has a name, and so outlasts the run.
  [[nodiscard]] virtual bool keeps_home() const = 0;
};

}  // namespace cofferdam::run
