// Stream sockets that have a path, however long its folder's is.
#pragma once

#include <string>

#include "base/error.hpp"
#include "base/os/fd.hpp"

namespace cofferdam::net {

/// Only this user can connect. Nothing may be at `path` yet.
Result<Fd> listen_at(const std::string& path);
Result<Fd> connect_at(const std::string& path);

}  // namespace cofferdam::net
