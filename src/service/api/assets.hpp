// The files of assets/: the API's description and the console.
#pragma once

#include "base/embedded.hpp"

namespace cofferdam::service {

EmbeddedFiles assets();

}  // namespace cofferdam::service
