#include "alerts/alert.hpp"

#include <algorithm>

#include <pwd.h>
#include <unistd.h>
#include "base/os/files.hpp"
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
  // A test goes to everybody at once, since each channel is to be proven.
  for (const Contact& contact : contacts)
    alert.deliveries.push_back(
        {.contact = contact, .standing_by = contact.after > Millis(0) && !alert.is_test()});
  return alert;
}

bool Alert::is_delivered() const {
  return std::ranges::none_of(deliveries, &Delivery::is_owed);
}

std::optional<Time> Alert::next_escalation() const {
  std::optional<Time> next;
  for (const Delivery& delivery : deliveries) {
    const Time due = time + delivery.contact.after;
    if (delivery.standing_by && !acknowledged) next = std::min(due, next.value_or(due));
  }
  return next;
}

Acknowledger Acknowledger::of_this_process(std::optional<std::string> name) {
  const auto user_name = [](uid_t user) {
    std::array<char, 16384> buffer{};
    passwd entry{};
    passwd* found = nullptr;
    getpwuid_r(user, &entry, buffer.data(), buffer.size(), &found);
    return found != nullptr ? std::string(found->pw_name) : "unnamed";
  };
  const uid_t user = getuid();
  std::string account = fmt::format("{} (uid {})", user_name(user), user);
  const auto login =
      static_cast<uid_t>(parse_int(trim(read_file("/proc/self/loginuid").value_or(""))).value_or(-1));
  if (login != static_cast<uid_t>(-1) && login != user)
    account += fmt::format(", logged in as {} (uid {})", user_name(login), login);
  return {name ? std::move(*name) : user_name(user), account};
}

std::string Alert::describe_failures() const {
  std::vector<std::string> failures;
  for (const Delivery& delivery : deliveries) {
    if (!delivery.is_owed()) continue;
    failures.push_back(fmt::format("{} ({}): {}", printable(delivery.contact.name),
                                   name_of(delivery.contact.medium),
                                   delivery.error.empty() ? "not tried yet" : printable(delivery.error)));
  }
  return join(failures, "; ");
}

}  // namespace cofferdam::alerts
