// The files of assets/: the API's description, the console, and the fixed parts of the manifests.
#pragma once

#include "base/embedded.hpp"

namespace cofferdam::server {

EmbeddedFiles assets();

}  // namespace cofferdam::server
