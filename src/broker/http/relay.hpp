// Joins a socket to one end of a stream, with no protocol between them.
#pragma once

#include <memory>

#include "broker/io/socket.hpp"
#include "broker/io/stream.hpp"
#include "broker/state/hub.hpp"

namespace cofferdam::broker {

enum class End : std::uint8_t { client, server };

/// The relay becomes that end of `stream`, and keeps `share` while it lasts.
void start_relay(Loop& loop, std::unique_ptr<Socket> socket, std::shared_ptr<Stream> stream, End end,
                 Share share = {});

}  // namespace cofferdam::broker
