// The input is a channel's answer to an alert, and a file of the queue. What is told of a failure is
// printable and holds no key, and a stored alert is written as it was read.

#include "alerts/message.hpp"
#include "alerts/stored_alert.hpp"
#include "support/fuzzing.hpp"
#include "support/replier.hpp"

namespace cofferdam::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static Replier channel;
  channel.set(as_text(data, size));
  const std::string key(32, '7');
  for (const auto medium : {alerts::Medium::slack, alerts::Medium::pagerduty}) {
    const alerts::Contact contact{.name = "desk", .medium = medium, .url = channel.url(), .routing_key = key};
    const alerts::Sent sent = alerts::send({.id = "a1", .cause = "test"}, contact, {});
    const std::string told = sent.status ? "" : sent.status.error().message;
    require(printable(told) == told && !told.contains(key) && told.size() < 2000,
            "a failure is safe to tell");
  }
  if (const auto alert = alerts::read_stored_alert(as_text(data, size))) {
    const std::string written = alerts::write_stored_alert(*alert);
    require(alerts::write_stored_alert(must(alerts::read_stored_alert(written))) == written,
            "an alert survives the queue");
    std::ignore = std::tuple(alert->next_escalation(), alert->describe_failures(), alert->to_json());
  }
  return 0;
}

}  // namespace cofferdam::fuzz
