#include "assess/trace.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "assess/claims.hpp"
#include "base/text.hpp"

namespace cofferdam::assess {
namespace {

constexpr std::size_t min_fingerprint_start = 6;

std::set<std::string> fingerprints_meant(const std::vector<ledger::Event>& events,
                                         const std::string& secret) {
  std::set<std::string> prints;
  for (const ledger::Event& event : events) {
    const std::string& print = event.fields["fingerprint"].text();
    const bool by_start = secret.size() >= min_fingerprint_start && print.starts_with(lower(secret));
    if (!print.empty() && (by_start || event.fields["secret"].text() == secret)) prints.insert(print);
  }
  return prints;
}

Result<std::vector<Json>> traced_run(const ledger::Ledger& ledger, const std::vector<ledger::Event>& events,
                                     const std::set<std::string>& names) {
  const std::string& run = events.front().run;
  const std::vector<ledger::Event> starts = TRY(ledger.read({.run = run, .kind = "run.start", .limit = 1}));
  std::vector<Json> rows;
  for (const SecretClaims& claims : judge_claims(events)) {
    if (!names.contains(claims.name)) continue;
    Json row = Json::object({{"type", "run"},
                             {"run", run},
                             {"time", format_time((starts.empty() ? events : starts).front().time)},
                             {"command", starts.empty() ? Json::array() : starts.front().fields["command"]}});
    const Json fields = claims.to_json();
    for (const auto& [key, value] : fields.members()) row.set(key, value);
    rows.push_back(std::move(row));
  }
  return rows;
}

Json traced_store(const ledger::Event& event, const std::vector<ledger::Event>& snapshots) {
  const Json& fields = event.fields;
  const auto removes_it = [&](const ledger::Event& later) {
    return (later.kind == "snapshot.deleted" || later.kind == "snapshot.expired") &&
           later.sequence > event.sequence && later.fields["id"] == fields["name"];
  };
  const bool deleted = fields["store"].text() == "snapshot" && std::ranges::any_of(snapshots, removes_it);
  return Json::object({{"type", fields["store"]},
                       {"name", fields["name"]},
                       {"run", event.run},
                       {"time", format_time(event.time)},
                       {"secret", fields["secret"]},
                       {"fingerprint", fields["fingerprint"]},
                       {"deleted", deleted}});
}

}  // namespace

Result<std::vector<Json>> trace_secret(const ledger::Ledger& ledger, const std::string& secret) {
  if (secret.empty()) return bad_input("name a secret, or give its fingerprint");
  const std::vector<ledger::Event> events = TRY(ledger.read({.kind = "secret."}));
  const std::vector<ledger::Event> snapshots = TRY(ledger.read({.kind = "snapshot."}));
  const std::set<std::string> prints = fingerprints_meant(events, secret);

  std::vector<Json> rows;
  std::map<std::string, std::vector<ledger::Event>> by_run;
  std::map<std::string, std::set<std::string>> names_in_run;
  for (const ledger::Event& event : events) {
    const std::string& name = event.fields["secret"].text();
    if (!event.run.empty()) by_run[event.run].push_back(event);
    if (name != secret && !prints.contains(event.fields["fingerprint"].text())) continue;
    if (!event.run.empty()) names_in_run[event.run].insert(name);
    if (event.kind == "secret.stored") rows.push_back(traced_store(event, snapshots));
    if (event.kind == "secret.revoked" && event.run.empty()) {
      rows.push_back(
          Json::object({{"type", "revocation"}, {"time", format_time(event.time)}, {"secret", name}}));
    }
  }
  for (const auto& [run, names] : names_in_run) {
    for (Json& row : TRY(traced_run(ledger, by_run[run], names))) rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, {},
                           [](const Json& row) -> const std::string& { return row["time"].text(); });
  return rows;
}

std::string describe_trace_row(const Json& row) {
  const auto shown = [&](std::string_view key) { return printable(row[key].text(), 200); };
  const std::string head = fmt::format("{}  {}", shown("time"), shown("type"));
  if (row["type"].text() == "revocation") return fmt::format("{} of {}", head, shown("secret"));
  if (row["type"].text() != "run") {
    return fmt::format("{} {} {} it", head, shown("name"),
                       row["deleted"].is_true() ? "(since deleted) held" : "holds");
  }
  std::string text = fmt::format("{} {} ({}), as {}", head, shown("run"),
                                 printable(shell_quote(row["command"].texts()), 60), shown("name"));
  for (const auto& [claim, member] : four_claims) {
    text += fmt::format("\n    {:<9}{}", claim, replace_all(shown(claim), "_", " "));
    if (row[claim].text() == "yes") text += ": " + printable(join(row["evidence"][claim].texts(), "; "), 300);
  }
  return text;
}

}  // namespace cofferdam::assess
