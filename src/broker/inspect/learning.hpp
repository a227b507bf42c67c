// Reads from an allowed response what later requests may rest on; see broker/state/recall.hpp.
#pragma once

#include <memory>

#include "broker/inspect/filter.hpp"
#include "broker/inspect/judge.hpp"
#include "broker/inspect/request.hpp"
#include "broker/state/hub.hpp"

namespace cofferdam::broker {

/// Gives a request what earlier responses established, before it is judged.
void recall_for(const Hub& hub, Request& request);

/// Readies an allowed request, once the client's credentials are off it: it goes to the address as that was
/// handed out, with the headers that came with it, and asks for a response that can be read.
void ready_for_learning(Request& outgoing, const Verdict& verdict);

/// Notes the addresses in `Location` and `Link`, as the client will see them.
void learn_from_head(Hub& hub, const Request& request, const Verdict& verdict, const Head& response);

/// Null unless the body will hold ids, or the actions of Git LFS. It holds the body back until it has been
/// read, so that the client cannot act on it first.
std::unique_ptr<Filter> make_learning_filter(Hub& hub, const Request& request, const Verdict& verdict);

}  // namespace cofferdam::broker
