// The back ends that a config can name.
#pragma once

#include "base/os/environment.hpp"
#include "sandbox/backend.hpp"

namespace cofferdam::run {

std::shared_ptr<const sandbox::Backend> make_backend(bool gvisor, const Environment& host);

}  // namespace cofferdam::run
