#include "ledger/flood_guard.hpp"

#include <algorithm>

namespace cofferdam::ledger {
namespace {

std::int64_t count_of(const Json& fields) {
  return fields["count"].to_int().value_or(1);
}

/// Traffic, whose repeats say nothing new. The order of other events matters.
bool merges_with_its_like(const Event& event) {
  return event.kind == "dns" || event.kind == "connection" || event.kind == "request" ||
         event.kind.starts_with("secret.");
}

/// What the supervisor itself decides, and requests that changed something with a credential, are always
/// kept.
bool is_always_kept(const Event& event) {
  const Json& fields = event.fields;
  if (event.kind == "request") {
    const std::string& method = fields["method"].text();
    return fields["decision"].text() == "allow" && fields["secret"].is_string() && method != "GET" &&
           method != "HEAD";
  }
  return event.kind.starts_with("run.") || event.kind == "probe" || event.kind == "gate" ||
         event.kind == "policy";
}

}  // namespace

bool FloodGuard::spend(const std::string& event_class, double cost, Time time) {
  Budget& budget = budgets_.try_emplace(event_class, Budget{burst, time}).first->second;
  const double seconds = std::max(0.0, std::chrono::duration<double>(time - budget.updated).count());
  budget = {std::min(burst, budget.left + seconds * refill_per_second), time};
  if (budget.left < 1) return false;
  budget.left -= cost;
  return true;
}

bool FloodGuard::add(Event event) {
  std::string likeness;
  if (merges_with_its_like(event)) {
    Json uncounted = event.fields;
    uncounted.erase("count");
    likeness = event.kind + uncounted.dump();
    if (const auto alike = alike_.find(likeness); alike != alike_.end()) {
      Json& fields = waiting_[alike->second].fields;
      fields.set("count", count_of(fields) + count_of(event.fields));
      return true;
    }
  }
  if (!is_always_kept(event)) {
    Json class_fields = Json::object({{"folded", true}});
    for (const char* key : {"decision", "secret"}) {
      if (const Json* value = event.fields.find(key)) class_fields.set(key, *value);
    }
    const std::string event_class = event.kind + class_fields.dump();
    const std::size_t kibibytes = (likeness.empty() ? event.fields.dump() : likeness).size() / 1024;
    if (!spend(event_class, static_cast<double>(1 + kibibytes), event.time)) {
      class_fields.set("count", 0);
      Json& counted =
          overflow_.try_emplace(event_class, Event{event.run, event.kind, class_fields, event.time})
              .first->second.fields;
      counted.set("count", count_of(counted) + count_of(event.fields));
      return false;
    }
  }
  if (!likeness.empty()) alike_[likeness] = waiting_.size();
  waiting_.push_back(std::move(event));
  return true;
}

std::vector<Event> FloodGuard::take(bool with_counts) {
  std::vector<Event> events = std::exchange(waiting_, {});
  alike_.clear();
  if (with_counts) {
    for (auto& [event_class, event] : std::exchange(overflow_, {})) events.push_back(std::move(event));
  }
  return events;
}

}  // namespace cofferdam::ledger
