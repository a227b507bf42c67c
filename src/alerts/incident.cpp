#include "alerts/incident.hpp"

#include <thread>

#include "alerts/message.hpp"
#include "alerts/queue.hpp"
#include "base/console/console.hpp"
#include "base/text/text.hpp"

namespace cofferdam::alerts {

void settle_incidents(const Alert& alert, const Environment& host) {
  constexpr Millis pause{500};
  for (const Delivery& delivery : alert.deliveries) {
    if (delivery.contact.medium != Medium::pagerduty || !delivery.delivered) continue;
    Sent sent = send_incident_update(alert, delivery.contact, host);
    // Somebody is waiting for us, so only a short pause is sat out.
    if (!sent.status && !sent.is_final && sent.wait <= 2 * pause) {
      std::this_thread::sleep_for(sent.wait + pause);
      sent = send_incident_update(alert, delivery.contact, host);
    }
    if (sent.status) continue;
    notice(fmt::format("the incident of alert {} is still open for {}, so close it at PagerDuty: {}",
                       alert.id, printable(delivery.contact.name), sent.status.error().message));
  }
}

Result<Alert> acknowledge(const std::string& prefix, const Acknowledger& by, const Environment& host) {
  Alert alert = TRY(Queue(host.state).acknowledge(prefix, by));
  settle_incidents(alert, host);
  return alert;
}

}  // namespace cofferdam::alerts
