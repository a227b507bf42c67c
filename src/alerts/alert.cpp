#include "alerts/alert.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace cofferdam::alerts {

std::string_view name_of(Medium medium) {
  switch (medium) {
    case Medium::webhook:
      return "webhook";
    case Medium::slack:
      return "slack";
    case Medium::pagerduty:
      return "pagerduty";
    case Medium::command:
      return "command";
  }
  return "";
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

Json Alert::to_json() const {
  const auto time_or_null = [](const std::optional<Time>& at) {
    return at ? Json(format_time(*at)) : Json();
  };
  Json rows = Json::array();
  for (const Delivery& delivery : deliveries) {
    rows.push(Json::object({{"contact", delivery.contact.name},
                            {"channel", name_of(delivery.contact.medium)},
                            {"attempts", delivery.attempts},
                            {"delivered", time_or_null(delivery.delivered)},
                            {"error", delivery.error}}));
  }
  return Json::object({{"id", id},
                       {"time", format_time(time)},
                       {"run", run},
                       {"cause", cause},
                       {"test", is_test()},
                       {"summary", summary},
                       {"details", details},
                       {"delivered", is_delivered()},
                       {"deliveries", rows},
                       {"acknowledged", time_or_null(acknowledged)},
                       {"acknowledged_by", acknowledged_by}});
}

}  // namespace cofferdam::alerts
