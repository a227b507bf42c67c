// Whatever the gateway accepts must mean the same after it is written out again, since that is what the other
// side gets. Framing must not depend on where a stream is cut.
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "gateway/guards/hook.hpp"
#include "gateway/guards/memory_graph.hpp"
#include "gateway/mcp/framing.hpp"
#include "gateway/mcp/http_rules.hpp"
#include "gateway/mcp/methods.hpp"

using namespace cofferdam;
using namespace cofferdam::gateway;

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void check_message(std::string_view text, Side sender) {
  const std::expected<RpcMessage, Json> message = parse_message(text, sender);
  if (!message) return require(parse_message(message.error().dump(), Side::server).has_value());
  const std::string line = message->body.dump();
  const std::expected<RpcMessage, Json> again = parse_message(line, sender);
  require(!line.contains('\n') && again && again->kind == message->kind && again->body == message->body);
  require(id_key(again->id()) == id_key(message->id()));

  if (message->kind == RpcMessage::Kind::response) {
    Json result = message->body["result"];
    sift_memory_result(result, [](const MemoryFact&) { return false; });
    sift_memory_result(result, [](const MemoryFact&) -> bool { std::abort(); });
    return;
  }
  if (const Result<policy::Call> call = call_of(message->method(), message->params())) {
    require(call->arguments.is_object() &&
            call->to_json() == call_of(again->method(), again->params())->to_json());
  }
  if (message->revision() == stateless_revision &&
      treatment_of(message->method(), message->kind, sender) != Treatment::refused) {
    net::HttpHeaders headers;
    mirror_in_headers(*message, headers);
    require(headers.serialise() && check_mirrored_headers(*message, headers));
  }
}

std::vector<std::string> events_of(std::string_view text, std::size_t step) {
  std::vector<std::string> events;
  EventFramer framer([&](std::optional<std::string_view> data) { events.emplace_back(data.value_or("")); },
                     64);
  for (std::size_t at = 0; at < text.size(); at += step) framer.feed(text.substr(at, step));
  return events;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  check_message(text, Side::client);
  check_message(text, Side::server);
  require(events_of(text, 3) == events_of(text, size + 1));
  if (const Result<HookEvent> event = parse_hook_event(text))
    require(!event->is_about_tool() || event->call.arguments.is_object());
  return 0;
}
