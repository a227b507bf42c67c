#include "alerts/alert.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"

namespace cofferdam::alerts {

std::string_view name_of(Medium medium) {
  return enum_names(medium).at(static_cast<std::size_t>(medium));
}

Alert Alert::make(std::string run, std::string cause, std::string_view summary, Json details,
                  const std::vector<Contact>& contacts) {
  Alert alert;
  alert.id = random_hex(12);
  alert.run = std::move(run);
  alert.cause = std::move(cause);
  alert.summary = printable(summary, 600);
  alert.details = std::move(details);
  alert.time = now();
  for (const Contact& contact : contacts) alert.deliveries.emplace_back().contact = contact;
  return alert;
}

bool Alert::is_delivered() const {
  return std::ranges::all_of(deliveries,
                             [](const Delivery& delivery) { return delivery.delivered.has_value(); });
}

std::string Alert::describe_failures() const {
  std::vector<std::string> failures;
  for (const Delivery& delivery : deliveries) {
    if (delivery.delivered) continue;
    failures.push_back(fmt::format("{} ({}): {}", printable(delivery.contact.name),
                                   name_of(delivery.contact.medium),
                                   delivery.error.empty() ? "not tried yet" : printable(delivery.error)));
  }
  return join(failures, "; ");
}

}  // namespace cofferdam::alerts
