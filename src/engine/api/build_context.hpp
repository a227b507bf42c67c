// Unpacks the archive that comes with a request to build. A confined worker reads it, and nothing that is
// written follows a symlink.
#pragma once

#include "fleet/files.hpp"

namespace cofferdam::engine {

/// `folder` is empty and private. More than `most` bytes of content are bad input.
Status unpack_context(const fleet::ByteSource& source, const std::string& folder, std::uint64_t most);
/// The half of it that takes the worker's items of sandbox/protocol/contents.hpp.
Status receive_context(Fd stream, const std::string& folder, std::uint64_t most);

}  // namespace cofferdam::engine
