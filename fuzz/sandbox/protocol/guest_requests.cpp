// What the supervisor asks of the guest keeps its exact bytes.

#include "sandbox/protocol/contents.hpp"
#include "sandbox/protocol/messages.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const Json message = parse_json(as_text(data, size)).value_or(Json());
  require_round_trip<sandbox::protocol::Request>(message);
  require_round_trip<sandbox::protocol::Signal>(message);
  require_round_trip<sandbox::protocol::ContentItem>(message);
  return 0;
}

}  // namespace cofferdam::fuzz
