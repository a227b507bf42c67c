// What the broker takes from a client before it refuses. docs/reference/limits.md lists the same figures.
#pragma once

#include <chrono>
#include <cstddef>

#include "base/clock.hpp"

namespace cofferdam::broker::limits {

inline constexpr std::size_t connections = 2048;  ///< From the sandbox, open at once.
inline constexpr std::size_t exchanges = 2048;    ///< Requests in progress, over all connections.
inline constexpr std::size_t open_questions = 32;
inline constexpr std::size_t pooled_connections = 512;
inline constexpr std::size_t head_size = std::size_t{64} << 10;
inline constexpr std::size_t header_count = 200;
inline constexpr std::size_t target_size = std::size_t{16} << 10;

inline constexpr std::size_t judged_body = std::size_t{32} << 20;    ///< Before and after decoding.
inline constexpr std::size_t judged_bodies = std::size_t{48} << 20;  ///< All that are held at once.
inline constexpr std::size_t json_values = 250000;
inline constexpr std::size_t git_commands_size = std::size_t{256} << 10;
inline constexpr std::size_t graphql_depth = 64;
inline constexpr std::size_t graphql_fields = 256;        ///< Different ones at the top level.
inline constexpr std::size_t graphql_selections = 20000;  ///< Held to scopes, with fragments spread.
inline constexpr std::size_t graphql_arguments_size = std::size_t{4} << 20;  ///< Those that scopes judge.

inline constexpr std::size_t learnt_body = std::size_t{16} << 20;  ///< A response that is read for ids.
inline constexpr std::size_t node_ids = 100000;
inline constexpr std::size_t referrals_size = std::size_t{16} << 20;
inline constexpr Millis referral_time = std::chrono::hours(1);

inline constexpr std::size_t http2_streams = 128;
/// Over all connections. A stream outlasts its request while it is refused, or its response is not read.
inline constexpr std::size_t all_http2_streams = 2 * exchanges;
/// Resets, empty frames and control frames that a connection may send in a burst. Progress earns more.
inline constexpr int http2_idle_frames = 1000;

inline constexpr Millis head_time =
    std::chrono::seconds(30);  ///< For a handshake, and for a head once begun.
/// How long the upstream's request waits for the rest of a short body.
inline constexpr Millis short_body_time{250};
inline constexpr Millis held_body_time = std::chrono::seconds(60);
inline constexpr Millis idle_client_time = std::chrono::minutes(5);
inline constexpr Millis idle_upstream_time = std::chrono::seconds(30);
inline constexpr Millis dial_time = std::chrono::seconds(20);
/// How long a peer that has stopped sending, or was told to go, is still served.
inline constexpr Millis linger_time = std::chrono::seconds(10);

}  // namespace cofferdam::broker::limits
