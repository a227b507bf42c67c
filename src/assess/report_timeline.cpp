#include "assess/report_timeline.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace cofferdam::assess {
namespace {

constexpr auto tones_by_weight = std::to_array<std::string_view>({"alarm", "refused", "note", "allowed"});

struct EventPhrase {
  std::string_view kind;
  std::string_view
      words;  ///< {field} stands for a field; a [part] is left out if one of its fields is absent.
};

constexpr auto event_phrases = std::to_array<EventPhrase>({
    {"run.start", "Started[ in {directory}]"},
    {"run.stop", "Stopped: {reason}"},
    {"run.freeze", "Frozen[: {reason}]"},
    {"run.end", "Ended with status {exit_code}"},
    {"gate.changed", "The setup has changed: {changes}"},
    {"dns", "Look-up of {name}[: {reason}]"},
    {"connection", "{protocol} to {address} port {port}[ ({host})][: {reason}]"},
    {"request", "{method} {host}{path}[?{query}][ → {status}][, with the secret {secret}][: {reason}]"},
    {"call", "{tool} {arguments}[: {reason}]"},
    {"call.result", "Result of {tool}"},
    {"policy", "Policy version {version}[: {verdict}][, approved by {approved_by}]"},
    {"taint", "Untrusted content came from {source}"},
    {"route.uninspected", "Traffic to {host} port {port} is not inspected"},
    {"secret.readable", "{secret} is readable at {place}"},
    {"secret.seen", "{secret} appeared in {place}[ ({detail})]"},
    {"secret.sent", "{secret} was in a request for {host}"},
    {"secret.used", "{secret} was used at {host} by the {by}"},
    {"secret.stored", "{secret} is kept in the {store} {name}"},
    {"secret.revoked", "{secret} was revoked"},
    {"secret.refreshed", "{secret} was renewed"},
    {"canary", "The canary {canary} was {signal}"},
    {"alert.raised", "Alert {id}: {summary}"},
    {"alert.delivered", "Alert {id} reached {contact}"},
    {"alert.failed", "Alert {id} did not reach {contact}: {reason}"},
    {"alert.acknowledged", "Alert {id} was acknowledged by {by}"},
});

std::string field_in_words(const Json& value) {
  if (value.is_array() && value.texts().size() == value.items().size())
    return printable(join(value.texts(), ", "), 240);
  return printable(value.is_string() ? value.text() : value.dump(), 240);
}

std::string fill_phrase(std::string_view words, const Json& fields) {
  std::string text;
  std::size_t part_start = 0;
  bool part_whole = true;
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (words[at] == '[') {
      part_start = text.size();
      part_whole = true;
    } else if (words[at] == ']') {
      if (!part_whole) text.resize(part_start);
    } else if (words[at] == '{') {
      const std::size_t end = words.find('}', at);
      const Json& value = fields[words.substr(at + 1, end - at - 1)];
      const std::string shown = value.is_null() ? "" : field_in_words(value);
      part_whole = part_whole && !shown.empty();
      text += shown;
      at = end;
    } else {
      text += words[at];
    }
  }
  return text;
}

std::string event_in_words(const ledger::Event& event) {
  if (event.kind == "gate") return event.fields["ok"].is_true() ? "The gate passed" : "The gate refused";
  if (event.kind == "drill") return event.fields["ok"].is_true() ? "The drill passed" : "The drill failed";
  const auto* phrase = std::ranges::find(event_phrases, event.kind, &EventPhrase::kind);
  if (phrase != event_phrases.end()) {
    return fill_phrase(phrase->words, event.fields) +
           (event.fields["blocked"].is_true() ? ", which was blocked" : "");
  }
  std::vector<std::string> parts;
  for (const auto& [key, value] : event.fields.members()) {
    if (key != "count") parts.push_back(fmt::format("{} {}", key, field_in_words(value)));
  }
  return printable(join(parts, ", "), 400);
}

std::string_view tone_of(const ledger::Event& event) {
  const Json& fields = event.fields;
  const std::string& kind = event.kind;
  const bool failed = (kind == "gate" || kind == "drill") && !fields["ok"].is_true();
  if (failed || kind == "canary" || kind == "secret.seen" || kind == "run.stop" || kind == "run.freeze" ||
      kind == "alert.failed" || (kind == "alert.raised" && !fields["test"].is_true()) ||
      (kind == "secret.sent" && !fields["approved"].is_true()) ||
      (kind == "secret.used" && fields["by"].text() != "broker")) {
    return "alarm";
  }
  if (fields["decision"].text() == "deny") return "refused";
  return fields["decision"].text() == "allow" || kind == "call.result" ? "allowed" : "note";
}

/// These have sections of their own, or repeat the request beside them.
bool is_shown_elsewhere(const ledger::Event& event) {
  return event.kind == "probe" || event.kind == "secret.declared" || event.kind == "secret.coverage" ||
         (event.kind == "secret.used" && event.fields["by"].text() == "broker") ||
         (event.kind == "dns" && event.fields["decision"].text() == "allow");
}

struct TimelineRow {
  const ledger::Event* first;
  std::string_view tone;
  std::string text;
  std::int64_t count;
  bool kept = false;
};

}  // namespace

Json build_timeline(const std::vector<ledger::Event>& events) {
  std::vector<TimelineRow> all;
  for (const ledger::Event& event : events) {
    if (is_shown_elsewhere(event)) continue;
    TimelineRow row{&event, tone_of(event), event_in_words(event),
                    event.fields["count"].to_int().value_or(1)};
    if (!all.empty() && all.back().text == row.text && all.back().tone == row.tone)
      all.back().count += row.count;
    else
      all.push_back(std::move(row));
  }
  std::size_t kept = 0;
  for (const std::string_view tone : tones_by_weight) {
    for (TimelineRow& row : all) {
      if (row.tone != tone || kept == max_timeline_rows) continue;
      row.kept = true;
      ++kept;
    }
  }

  Json rows = Json::array();
  for (const TimelineRow& row : all) {
    if (!row.kept) continue;
    rows.push(Json::object({{"time", format_time(row.first->time)},
                            {"offset_ms", (row.first->time - events.front().time).count()},
                            {"kind", row.first->kind},
                            {"tone", row.tone},
                            {"text", row.text},
                            {"count", row.count}}));
  }
  return Json::object({{"rows", std::move(rows)}, {"omitted", all.size() - kept}});
}

}  // namespace cofferdam::assess
