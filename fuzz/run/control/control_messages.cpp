// What a supervisor takes from its control socket, its broker and its gateway's worker keeps its meaning when
// it is written again.

#include "broker/terms/peers.hpp"
#include "broker/terms/protocol.hpp"
#include "gateway/link/protocol.hpp"
#include "run/control/exec_messages.hpp"
#include "run/control/verbs.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const Json message = parse_json(as_text(data, size)).value_or(Json());
  require_round_trip<run::ControlRequest::Verb>(message);
  require_round_trip<run::exec::Message>(message);
  require_round_trip<broker::protocol::Report>(message);
  require_round_trip<broker::peers::News>(message);
  require_round_trip<gateway::protocol::Note>(message);
  require_round_trip<gateway::protocol::QueuedNote>(message);
  require_round_trip<gateway::protocol::Request>(message);
  return 0;
}

}  // namespace cofferdam::fuzz
