#include "assess/claims/trace.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/console/console.hpp"
#include "base/text/text.hpp"
#include "ledger/events/issuer.hpp"
#include "ledger/events/run.hpp"
#include "ledger/events/workspace.hpp"
#include "ledger/store/walk.hpp"

namespace cofferdam::assess {
namespace {

constexpr std::size_t min_fingerprint_start = 6;

std::set<std::string> fingerprints_meant(const std::vector<ledger::Event>& events,
                                         const std::string& secret) {
  std::set<std::string> prints;
  for (const ledger::Event& event : events) {
    const events::Gist gist = event.gist();
    const std::string& print = gist.subject.fingerprint;
    const bool by_start = secret.size() >= min_fingerprint_start && print.starts_with(lower(secret));
    if (!print.empty() && (by_start || gist.sort.secret == secret)) prints.insert(print);
  }
  return prints;
}

Status add_traced_run(const ledger::Ledger& ledger, const std::vector<ledger::Event>& events,
                      const std::set<std::string>& names, std::vector<TraceRow>& rows) {
  TracedRun traced{.run = events.front().run, .time = events.front().time};
  TRY(ledger.each({.run = traced.run, .kind = std::string(events::RunStart::kind), .limit = 1},
                  [&](const ledger::Event& event) {
                    traced.time = event.time;
                    if (const auto start = event.as<events::RunStart>()) traced.command = start->command;
                  }));
  for (SecretClaims& claims : judge_claims(events)) {
    if (!names.contains(claims.name)) continue;
    traced.claims = std::move(claims);
    rows.emplace_back(traced);
  }
  return {};
}

/// For each snapshot that was deleted or has expired, the last event that says so.
Result<std::map<std::string, std::int64_t>> removed_snapshots(const ledger::Ledger& ledger) {
  std::map<std::string, std::int64_t> removed;
  TRY(ledger.each({.kind = "snapshot."}, [&](const ledger::Event& event) {
    if (const auto deleted = event.as<events::SnapshotDeleted>()) removed[deleted->id] = event.sequence;
    if (const auto expired = event.as<events::SnapshotExpired>()) removed[expired->id] = event.sequence;
  }));
  return removed;
}

/// From the gist, which a folded event has too.
TracedCopy traced_copy(const ledger::Event& event, const events::Gist& gist,
                       const std::map<std::string, std::int64_t>& removed) {
  const events::SecretStored stored = event.as<events::SecretStored>().value_or(
      events::SecretStored{gist.sort.secret, gist.subject.fingerprint, gist.sort.store, gist.subject.name});
  const auto removal = stored.store == "snapshot" ? removed.find(stored.name) : removed.end();
  return {stored, event.run, event.time, removal != removed.end() && removal->second > event.sequence};
}

std::string describe_traced_run(const TracedRun& row) {
  std::string text = fmt::format("run {} ({}), as {}", printable(row.run, 200),
                                 printable(shell_quote(row.command), 60), printable(row.claims.name, 200));
  for (const auto& [claim, member] : four_claims) {
    const events::Finding& finding = row.claims.*member;
    text += fmt::format("\n    {:<9}{}", name_of(claim), describe_answer(finding.answer));
    if (finding.is_yes()) text += ": " + printable(join(finding.evidence, "; "), 300);
  }
  return text;
}

Time time_of(const TraceRow& row) {
  return std::visit([](const auto& place) -> Time { return place.time; }, row);
}

}  // namespace

void TracedRun::fields(Shape& shape) {
  std::string type = "run";
  shape.field("type", type);
  shape.field("run", run);
  shape.field("time", time);
  shape.field("command", command);
  claims.fields(shape);
}

void TracedCopy::fields(Shape& shape) {
  shape.field("type", stored.store);
  shape.field("name", stored.name);
  shape.field("run", run);
  shape.field("time", time);
  shape.field("secret", stored.secret);
  shape.field("fingerprint", stored.fingerprint);
  shape.field("deleted", deleted);
}

void TracedRevocation::fields(Shape& shape) {
  std::string type = "revocation";
  shape.field("type", type);
  shape.field("time", time);
  shape.field("secret", secret);
  shape.field("confirmed_at_issuer", at_issuer);
}

void TracedGap::fields(Shape& shape) {
  std::string type = "broken";
  shape.field("type", type);
  shape.field("time", time);
  shape.field("fault", fault);
}

Result<std::vector<TraceRow>> trace_secret(const ledger::Ledger& ledger, const std::string& secret) {
  if (secret.empty()) return bad_input("name a secret, or give its fingerprint");
  std::vector<ledger::Event> events;
  const auto collect = [&](const ledger::StoredEvent& event, const std::string& /*fault*/) -> Status {
    if (event.kind.starts_with("secret.")) events.push_back(event.read());
    return {};
  };
  Progress progress("reading the ledger");
  const ledger::ChainCheck chain =
      TRY(ledger::walk_chain(ledger, {.visit = collect, .progress = [&](std::size_t done, std::size_t total) {
                                        progress.update(done, total);
                                      }}));
  const auto removed = TRY(removed_snapshots(ledger));
  const std::set<std::string> prints = fingerprints_meant(events, secret);

  std::vector<TraceRow> rows;
  std::map<std::string, std::vector<ledger::Event>> by_run;
  std::map<std::string, std::set<std::string>> names_in_run;
  for (const ledger::Event& event : events) {
    const events::Gist gist = event.gist();
    const std::string& name = gist.sort.secret;
    if (!event.run.empty()) by_run[event.run].push_back(event);
    if (name != secret && !prints.contains(gist.subject.fingerprint)) continue;
    if (!event.run.empty()) names_in_run[event.run].insert(name);
    if (event.is<events::SecretStored>()) rows.emplace_back(traced_copy(event, gist, removed));
    if (event.is<events::SecretRevoked>() && event.run.empty())
      rows.emplace_back(TracedRevocation{event.time, name});
    if (const auto revoked = event.as<events::SecretRevokedAtIssuer>())
      rows.emplace_back(TracedRevocation{event.time, name, revoked->confirmed});
  }
  for (const auto& [run, names] : names_in_run) TRY(add_traced_run(ledger, by_run[run], names, rows));
  std::ranges::stable_sort(rows, {}, time_of);
  if (!chain.fault) return rows;
  for (TraceRow& row : rows) {
    auto* run = std::get_if<TracedRun>(&row);
    if (run == nullptr) continue;
    std::vector<SecretClaims> claims = {run->claims};
    withdraw_denials(claims, *chain.fault);
    run->claims = claims.front();
  }
  rows.emplace(rows.begin(), TracedGap{.fault = *chain.fault});
  return rows;
}

std::string describe_trace_row(const TraceRow& row) {
  const Overloaded describe{
      [](const TracedRun& run) { return describe_traced_run(run); },
      [](const TracedCopy& copy) {
        return fmt::format("{} {} {} it", printable(copy.stored.store, 200), printable(copy.stored.name, 200),
                           copy.deleted ? "(since deleted) held" : "holds");
      },
      [](const TracedRevocation& revocation) {
        const char* where = !revocation.at_issuer   ? ""
                            : *revocation.at_issuer ? " at its issuer, confirmed"
                                                    : " at its issuer, NOT confirmed";
        return "revocation of " + printable(revocation.secret, 200) + where;
      },
      [](const TracedGap& gap) {
        return "The record is broken, so places may be missing here: " + printable(gap.fault);
      }};
  if (std::holds_alternative<TracedGap>(row)) return std::visit(describe, row);
  return fmt::format("{}  {}", format_time(time_of(row)), std::visit(describe, row));
}

}  // namespace cofferdam::assess
