// The broker's process, from the fork on, and what it and the supervisor say to each other.
//
// On `control` the supervisor asks and the broker answers, one at a time. Its first answer is unasked: the
// run's authority as `{pem, hashed_name, truststore}`, or null. Each request has a `verb`:
//
//     serve     {sockets: [{role, address, ...}]} with a descriptor for each
//     routes    {routes, listeners}; without `routes`, they stay as they were at the fork
//     secrets   {credentials: {name: hex}, watched: [{name, value, origin}]}
//     stage     {stage}, answered as `settle` is
//     taint, resolved {host, addresses | error}, join (with two descriptors)
//     settle    answered with the number of the batch that holds all that has been seen
//
// On `reports` the broker sends `{resolve: host}` and `{events: [...]}`. The supervisor acknowledges each
// batch of events with an empty message.
#pragma once

#include "base/channel.hpp"
#include "broker/options.hpp"

namespace cofferdam::broker {

/// Confines the calling process, and serves until the supervisor has gone.
[[noreturn]] void run_broker(const Options& options, const Channel& control, const Channel& reports);

bool has_https_route(const std::vector<policy::Route>& routes);
Json listener_to_json(const Listener& listener);

}  // namespace cofferdam::broker
