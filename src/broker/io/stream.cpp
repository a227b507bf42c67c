#include "broker/io/stream.hpp"

#include "base/json/json.hpp"

namespace cofferdam::broker {

void Flow::add(std::string& bytes) {
  if (data.empty()) {
    data.swap(bytes);
  } else {
    data += bytes;
    bytes.clear();
  }
}

bool Flow::has_room() {
  writer_waits = !is_open();
  return !writer_waits;
}

void Flow::push_back(bool is_congested, const std::weak_ptr<Task>& writer) {
  congested = is_congested;
  if (is_open() && std::exchange(writer_waits, false)) wake(writer);
}

void Stream::leave() {
  server.reset();
  request.data.clear();
  request.congested = false;
  wake(client);
}

void Stream::cancel() {
  cancelled = true;
  wake(server);
}

void Stream::fail(Refusal refusal) {
  failure = std::move(refusal);
  wake(client);
}

void answer(Stream& stream, const Refusal& refusal) {
  std::string body = refusal.body;
  if (body.empty()) {
    Json reason = Json::object({{"error", refusal.code}, {"reason", refusal.reason}});
    if (!refusal.hint.empty()) reason.set("hint", refusal.hint);
    // The field that most API clients show.
    body = reason.set("message", "cofferdam: " + refusal.reason).dump() + '\n';
  }
  Head head{.status = refusal.status, .length = body.size(), .has_body = true};
  head.headers.set("Content-Type", refusal.body.empty() ? "application/json" : refusal.content_type);
  head.headers.set("cofferdam-refusal", std::string(refusal.code));
  if (refusal.retry_after > 0) head.headers.set("Retry-After", std::to_string(refusal.retry_after));
  stream.response = Flow{.head = std::move(head), .data = std::move(body), .ended = true};
  stream.failure.reset();
  wake(stream.client);
}

}  // namespace cofferdam::broker
