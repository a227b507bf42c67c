// Bytes as a descriptor, for handing to another process.
#pragma once

#include <string_view>

#include "base/os/fd.hpp"

namespace cofferdam {

/// A file in memory with this content, to be read from its start.
Result<Fd> memory_file(std::string_view content);

}  // namespace cofferdam
