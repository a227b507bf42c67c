// Docker's Engine API on a listener.
#pragma once

#include "engine/objects/inventory.hpp"
#include "net/http/server.hpp"

namespace cofferdam::engine {

/// With `for_reaper`, only the lists and removals that Testcontainers' reaper needs.
Result<net::HttpServer> serve_api(Inventory& engine, Fd listener, bool for_reaper = false);

/// Puts a refusal in the ledger: in the run of the sandbox that asked, if one did.
void record_refusal(const Setting& setting, const net::HttpRequest& request, const Error& error);

}  // namespace cofferdam::engine
