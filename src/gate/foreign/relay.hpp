// Whether the real server behind one of our own routes fetches for its caller, which would make the route a
// way to any host. Each request is a GET that passes the broker as the agent's would, and names only the
// user's witness.
#pragma once

#include <functional>
#include <string>
#include <vector>
#include "gate/notes/proof_term.hpp"
#include "gate/report.hpp"
#include "gate/routes/sender.hpp"
#include "policy/routes/route.hpp"

namespace cofferdam::gate {

struct RelayTerms {
  std::string witness;  ///< "HOST:PORT".
  std::string control;  ///< Where it answers questions.
  std::string state;
  ProofTerm term;
  /// Sends one request from inside. Called from several threads.
  std::function<RouteReply(const policy::Route& route, const std::string& host, const RawRequest& request)>
      send;
};

/// Adds `route.LABEL.relay` for each HTTP origin. A pass is kept for its term, so that of a batch's gates
/// only one asks the upstreams.
Status probe_relaying(const std::vector<policy::Route>& routes, const RelayTerms& terms, Report& report);

}  // namespace cofferdam::gate
