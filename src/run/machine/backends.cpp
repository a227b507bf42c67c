#include "run/machine/backends.hpp"

#include "sandbox/gvisor/backend.hpp"
#include "sandbox/native/backend.hpp"

namespace cofferdam::run {

std::shared_ptr<const sandbox::Backend> make_backend(bool gvisor, const Environment& host) {
  if (gvisor) return std::make_shared<sandbox::GvisorBackend>(host.find_program("runsc"));
  return std::make_shared<sandbox::NativeBackend>();
}

}  // namespace cofferdam::run
