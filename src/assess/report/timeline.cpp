#include "assess/report/timeline.hpp"

#include <optional>

#include "base/text/text.hpp"
#include "ledger/events/alert.hpp"
#include "ledger/events/assessment.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/run.hpp"

namespace cofferdam::assess {
namespace {

using Words = std::optional<std::string>;

std::string brief(std::string_view text) {
  return printable(text, 240);
}

/// Nothing at all for an empty `text`.
std::string clause(std::string_view before, std::string_view text, std::string_view after = "") {
  return text.empty() ? "" : fmt::format("{}{}{}", before, brief(text), after);
}

Words words_for_run(const ledger::Event& event) {
  if (const auto start = event.as<events::RunStart>()) return "Started" + clause(" in ", start->directory);
  if (const auto stop = event.as<events::RunStop>()) return "Stopped: " + brief(stop->reason);
  if (const auto freeze = event.as<events::RunFreeze>()) return "Frozen" + clause(": ", freeze->reason);
  if (const auto end = event.as<events::RunEnd>()) return fmt::format("Ended with status {}", end->exit_code);
  if (const auto gate = event.as<events::Gate>()) return gate->ok ? "The gate passed" : "The gate refused";
  if (const auto drill = event.as<events::Drill>())
    return drill->ok ? "The drill passed" : "The drill failed";
  if (const auto changed = event.as<events::GateChanged>())
    return "The setup has changed: " + brief(join(changed->changes, ", "));
  return std::nullopt;
}

Words words_for_traffic(const ledger::Event& event) {
  if (const auto dns = event.as<events::Dns>())
    return "Look-up of " + brief(dns->name) + clause(": ", dns->reason);
  if (const auto connection = event.as<events::Connection>()) {
    return fmt::format("{} to {} port {}{}{}", brief(connection->protocol), brief(connection->address),
                       connection->port, clause(" (", connection->host, ")"),
                       clause(": ", connection->reason));
  }
  if (const auto request = event.as<events::Request>()) {
    return fmt::format("{} {}{}{}{}{}{}", brief(request->method), brief(request->host), brief(request->path),
                       clause("?", request->query),
                       request->status == 0 ? "" : fmt::format(" → {}", request->status),
                       clause(", with the secret ", request->secret), clause(": ", request->reason));
  }
  if (const auto route = event.as<events::RouteUninspected>())
    return fmt::format("Traffic to {} port {} is not inspected", brief(route->host), route->port);
  return std::nullopt;
}

Words words_for_authority(const ledger::Event& event) {
  if (const auto call = event.as<events::Call>())
    return fmt::format("{} {}{}", brief(call->tool), brief(call->arguments.dump()),
                       clause(": ", call->reason));
  if (const auto result = event.as<events::CallResult>()) return "Result of " + brief(result->tool);
  if (const auto policy = event.as<events::Policy>()) {
    return fmt::format("Policy version {}{}{}", policy->version, clause(": ", policy->verdict),
                       clause(", approved by ", policy->approved_by));
  }
  if (const auto taint = event.as<events::Taint>())
    return "Untrusted content came from " + brief(taint->source);
  return std::nullopt;
}

Words words_for_secret(const ledger::Event& event) {
  if (const auto readable = event.as<events::SecretReadable>())
    return fmt::format("{} is readable at {}", brief(readable->secret), brief(readable->place));
  if (const auto seen = event.as<events::SecretSeen>())
    return fmt::format("{} appeared in {}{}", brief(seen->secret), brief(seen->place),
                       clause(" (", seen->detail, ")"));
  if (const auto sent = event.as<events::SecretSent>()) {
    return fmt::format("{} was in a request for {}{}", brief(sent->secret), brief(sent->host),
                       sent->blocked ? ", which was blocked" : "");
  }
  if (const auto used = event.as<events::SecretUsed>())
    return fmt::format("{} was used at {} by the {}", brief(used->secret), brief(used->host),
                       name_of(used->by));
  if (const auto stored = event.as<events::SecretStored>())
    return fmt::format("{} is kept in the {} {}", brief(stored->secret), brief(stored->store),
                       brief(stored->name));
  if (const auto revoked = event.as<events::SecretRevoked>()) return brief(revoked->secret) + " was revoked";
  if (const auto renewed = event.as<events::SecretRefreshed>())
    return brief(renewed->secret) + " was renewed";
  return std::nullopt;
}

Words words_for_alert(const ledger::Event& event) {
  if (const auto trip = event.as<events::Canary>())
    return fmt::format("The canary {} was {}", brief(trip->canary), brief(trip->signal));
  if (const auto raised = event.as<events::AlertRaised>())
    return fmt::format("Alert {}: {}", brief(raised->id), brief(raised->summary));
  if (const auto delivered = event.as<events::AlertDelivered>())
    return fmt::format("Alert {} reached {}", brief(delivered->id), brief(delivered->contact));
  if (const auto failed = event.as<events::AlertFailed>()) {
    return fmt::format("Alert {} did not reach {}: {}", brief(failed->id), brief(failed->contact),
                       brief(failed->reason));
  }
  if (const auto seen = event.as<events::AlertAcknowledged>())
    return fmt::format("Alert {} was acknowledged by {}", brief(seen->id), brief(seen->by));
  return std::nullopt;
}

std::string list_members(const Json& fields) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : fields.members()) {
    if (key == "count") continue;
    const bool lists_texts = value.is_array() && value.texts().size() == value.items().size();
    parts.push_back(key + " " +
                    brief(lists_texts         ? join(value.texts(), ", ")
                          : value.is_string() ? value.text()
                                              : value.dump()));
  }
  return printable(join(parts, ", "), 400);
}

std::string event_in_words(const ledger::Event& event) {
  if (!event.fault().empty()) return event.describe_fault();
  if (event.is_folded()) return "Only counted, in a flood: " + list_members(encode(event.gist()));
  for (const auto words_for :
       {words_for_run, words_for_traffic, words_for_authority, words_for_secret, words_for_alert}) {
    if (Words words = words_for(event)) return std::move(*words);
  }
  return list_members(event.fields());
}

bool is_alarming(const ledger::Event& event) {
  if (!event.fault().empty()) return true;
  if (const auto gate = event.as<events::Gate>()) return !gate->ok;
  if (const auto drill = event.as<events::Drill>()) return !drill->ok;
  if (const auto alert = event.as<events::AlertRaised>()) return !alert->test;
  if (event.is<events::SecretSent>()) return event.gist().sort.approved != true;
  if (event.is<events::SecretUsed>()) return event.gist().sort.by == name_of(events::User::agent);
  return event.is<events::Canary>() || event.is<events::SecretSeen>() || event.is<events::RunStop>() ||
         event.is<events::RunFreeze>() || event.is<events::AlertFailed>();
}

Tone tone_of(const ledger::Event& event) {
  if (is_alarming(event)) return Tone::alarm;
  const auto decision = event.decision();
  if (decision == events::Decision::deny) return Tone::refused;
  return decision == events::Decision::allow || event.is<events::CallResult>() ? Tone::allowed : Tone::note;
}

/// These have sections of their own, or repeat the request beside them.
bool is_shown_elsewhere(const ledger::Event& event) {
  if (!event.fault().empty()) return false;
  return event.is<events::Probe>() || event.is<events::SecretDeclared>() ||
         event.is<events::SecretCoverage>() ||
         (event.is<events::SecretUsed>() && event.gist().sort.by == name_of(events::User::broker)) ||
         (event.is<events::Dns>() && event.decision() == events::Decision::allow);
}

}  // namespace

Timeline build_timeline(const std::vector<ledger::Event>& events) {
  std::vector<TimelineRow> all;
  for (const ledger::Event& event : events) {
    if (is_shown_elsewhere(event)) continue;
    TimelineRow row{
        event.time,   event.time - events.front().time, event.kind(), tone_of(event), event_in_words(event),
        event.count()};
    if (!all.empty() && all.back().kind == row.kind && all.back().text == row.text &&
        all.back().tone == row.tone)
      all.back().count += row.count;
    else
      all.push_back(std::move(row));
  }
  std::vector<bool> kept(all.size());
  std::size_t room = max_timeline_rows;
  for (const Tone tone : {Tone::alarm, Tone::refused, Tone::note, Tone::allowed}) {
    for (std::size_t index = 0; index < all.size() && room > 0; ++index) {
      if (all[index].tone != tone) continue;
      kept[index] = true;
      --room;
    }
  }

  Timeline timeline;
  for (std::size_t index = 0; index < all.size(); ++index) {
    if (kept[index]) timeline.rows.push_back(std::move(all[index]));
  }
  timeline.omitted = all.size() - timeline.rows.size();
  return timeline;
}

}  // namespace cofferdam::assess
