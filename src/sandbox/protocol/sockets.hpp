// Sockets that are made in the same way on both sides of the sandbox's wall.
#pragma once

#include <string>

#include "base/error.hpp"
#include "base/os/fd.hpp"
#include "sandbox/protocol/messages.hpp"

namespace cofferdam::sandbox::protocol {

/// In the caller's network namespace. It can be bound to any address that is local there.
Result<Fd> open_socket(const OpenSocket& kind);
/// For IPv6, a local route alone does not let a socket bind the addresses under it.
void let_bind_freely(int socket, int domain);

/// All take a socket file, or an abstract socket if `name` starts with a NUL.
Result<Fd> listen_unix(const std::string& name);
Result<Fd> dial_unix(const std::string& name);
Status connect_unix(const std::string& name);

}  // namespace cofferdam::sandbox::protocol
