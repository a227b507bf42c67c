// What the run has been refused, for other parts. Thread-safe.
#pragma once

#include <vector>
#include "config/suggest/request_route.hpp"
#include "run/context/context.hpp"
#include "run/context/part.hpp"

namespace cofferdam::run {

/// The branch that the workspace has checked out, as the run sees it. Empty if there is none.
std::string branch_inside(Context& context);

class RefusalsPart : public Part {
 public:
  /// Those that no route allows by now, the latest first.
  virtual std::vector<config::Refusal> outstanding() = 0;
};

}  // namespace cofferdam::run
