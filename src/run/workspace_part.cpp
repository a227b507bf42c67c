#include "run/parts.hpp"

namespace cofferdam::run {

std::unique_ptr<Part> make_workspace_part(Context& /*context*/) {
  return std::make_unique<Part>();
}

}  // namespace cofferdam::run
