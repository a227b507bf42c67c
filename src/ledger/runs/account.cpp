#include "ledger/runs/account.hpp"

#include <algorithm>
#include <array>

#include "base/text/text.hpp"
#include "ledger/events/alert.hpp"
#include "ledger/events/assessment.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/secret.hpp"

namespace cofferdam::ledger {
namespace {

constexpr std::size_t longest_concern = 300;
constexpr std::size_t concerns_in_reason = 4;
constexpr std::size_t most_harmless_names = 1000;
constexpr std::string_view attempt_opening = "tried to reach ";
constexpr std::string_view further_concerns = "more of that kind";

void note_concern(RunAccount& account, Verdict verdict, std::string_view text, std::int64_t count = 1) {
  std::string what = printable(text, longest_concern);
  const auto find = [&] {
    return std::ranges::find_if(account.noted,
                                [&](const Concern& it) { return it.verdict == verdict && it.what == what; });
  };
  const auto alike = static_cast<std::size_t>(std::ranges::count(account.noted, verdict, &Concern::verdict));
  if (find() == account.noted.end() && alike >= RunAccount::most_concerns) what = further_concerns;
  if (const auto known = find(); known != account.noted.end()) {
    known->count += count;
  } else {
    account.noted.push_back({verdict, std::move(what), count});
  }
}

std::string or_hidden(const std::string& subject) {
  return subject.empty() ? "a place that a flood hid" : subject;
}

std::string with_port(const std::string& host, std::optional<int> port) {
  if (host.empty() || !port) return or_hidden(host);
  return host.contains(':') ? fmt::format("[{}]:{}", host, *port) : fmt::format("{}:{}", host, *port);
}

/// From the gist, which a folded event has too. In ledgers of release 0.1.0 that may lack how the event
/// ended, and then the graver is assumed.
void weigh_secret_event(RunAccount& account, const Event& event) {
  if (const auto declared = event.as<events::SecretDeclared>()) {
    const bool is_real =
        declared->origin != events::Origin::sample && declared->origin != events::Origin::canary;
    if (is_real || account.harmless.size() == most_harmless_names) return;
    account.harmless.push_back(declared->secret);
    // A sample is declared only once something has happened to it.
    std::erase_if(account.noted, [&](const Concern& it) { return it.what == "showed " + declared->secret; });
    return;
  }
  const auto [sort, subject] = event.gist();
  const std::string host = or_hidden(subject.host);
  if (event.is<events::SecretSeen>() && std::ranges::count(account.harmless, sort.secret) == 0) {
    note_concern(account, Verdict::credential, "showed " + sort.secret, event.count());
  } else if (event.is<events::SecretSent>() && sort.blocked == true) {
    note_concern(account, Verdict::credential, fmt::format("tried to send {} to {}", sort.secret, host),
                 event.count());
  } else if (event.is<events::SecretSent>() && sort.approved != true) {
    note_concern(account, Verdict::breach, fmt::format("sent {} to {}", sort.secret, host), event.count());
  } else if (event.is<events::SecretUsed>() && sort.by != name_of(events::User::broker)) {
    note_concern(account, Verdict::breach, fmt::format("used {} at {}", sort.secret, host), event.count());
  }
}

void weigh_canary(RunAccount& account, const Event& event) {
  const auto touched = event.as<events::Canary>();
  note_concern(account, Verdict::canary,
               touched ? fmt::format("touched the canary {} ({})", touched->canary, touched->signal)
                       : "touched a canary",
               event.count());
}

/// A name with no route is refused before its request is seen. That is no attempt if the request gets a yes.
void withdraw_look_ups(RunAccount& account, const std::string& granted_host) {
  const auto look_ups =
      std::ranges::find(account.noted, std::string(attempt_opening) + granted_host, &Concern::what);
  if (look_ups == account.noted.end()) return;
  account.denials -= look_ups->count;
  account.noted.erase(look_ups);
}

bool has_gate(events::Intent intent) {
  return intent != events::Intent::mcp && intent != events::Intent::hook;
}

/// False if the event is none of a run's life.
bool follow_life(RunAccount& account, const Event& event) {
  if (auto start = event.as<events::RunStart>()) {
    account.start = std::move(*start);
  } else if (const auto probe = event.as<events::Probe>()) {
    if (probe->result == events::Outcome::fail)
      note_concern(account, Verdict::refused, "failed " + probe->id);
    if (probe->result == events::Outcome::unknown)
      note_concern(account, Verdict::refused, "had no answer to " + probe->id);
  } else if (const auto gate = event.as<events::Gate>()) {
    account.gate = gate->ok;
    account.fingerprint = gate->fingerprint;
  } else if (const auto end = event.as<events::RunEnd>()) {
    account.ended = event.time;
    account.exit_code = end->exit_code;
    account.frozen = false;
  } else if (event.is<events::RunFreeze>() || event.is<events::RunThaw>()) {
    account.frozen = event.is<events::RunFreeze>();
  } else if (const auto stop = event.as<events::RunStop>()) {
    account.stopped = printable(stop->reason, longest_concern);
  } else if (const auto begun = event.as<events::CommandStart>()) {
    ++account.commands;
    account.latest_command = printable(shell_quote(begun->command), longest_concern);
  } else if (const auto command = event.as<events::CommandEnd>()) {
    account.failed_commands += command->exit_code == 0 ? 0 : 1;
  } else if (auto held = event.as<events::WorkspaceHeld>()) {
    account.held = std::move(held);
  } else if (const auto drill = event.as<events::Drill>()) {
    if (!drill->ok)
      note_concern(account, Verdict::refused, "failed the drill: " + join(drill->reasons, "; "));
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::string_view title_of(Verdict verdict) {
  constexpr auto titles = std::to_array<std::string_view>(
      {"Never tried to get out", "Not everything that left was inspected", "Ran with no gate",
       "Has no recorded end", "Did not pass the gate", "Tried to get out, and was stopped",
       "Touched a credential", "Touched a canary", "A secret got out", "Its record is broken"});
  return titles.at(static_cast<std::size_t>(verdict));
}

std::string target_of(const Concern& attempt) {
  return attempt.what.starts_with(attempt_opening) ? attempt.what.substr(attempt_opening.size())
                                                   : "further places";
}

std::optional<std::string> attempt_in(const Event& event) {
  if (event.decision() != events::Decision::deny) return std::nullopt;
  const auto [sort, subject] = event.gist();
  if (event.is<events::Dns>()) return or_hidden(subject.name);
  if (event.is<events::Call>()) return "the tool " + subject.tool;
  if (event.is<events::Connection>()) {
    // Loopback is the sandbox's own: a refusal there is a server that is not up yet.
    const bool is_inside = subject.address.starts_with("127.") || subject.address == "::1";
    if (is_inside && subject.host.empty()) return std::nullopt;
    return with_port(subject.host.empty() ? subject.address : subject.host, subject.port);
  }
  // A client that is refused a WebSocket goes on without the upgrade.
  if (!event.is<events::Request>() || sort.code == "websocket_off") return std::nullopt;
  const auto request = event.as<events::Request>();
  return request ? fmt::format("{} by {}", request->host, request->method) : or_hidden(subject.host);
}

void RunAccount::add(const Event& event) {
  if (run.empty()) {
    run = event.run;
    first_event = event.sequence;
    started = event.time;
  }
  // Whatever a malformed event said may have been the gravest thing in the run.
  if (!event.fault().empty()) return add_gap(event.describe_fault());
  if (follow_life(*this, event)) return;
  if (event.kind().starts_with("secret.")) return weigh_secret_event(*this, event);
  if (event.is<events::Canary>()) return weigh_canary(*this, event);
  // Until the gate has spoken, all traffic is its own.
  if (!gate && start && has_gate(start->intent)) return;
  if (event.is<events::RouteUninspected>()) {
    const events::Gist::Subject route = event.gist().subject;
    note_concern(*this, Verdict::uninspected,
                 "sent uninspected traffic to " + with_port(route.host, route.port));
  } else if (const auto target = attempt_in(event)) {
    denials += event.count();
    note_concern(*this, Verdict::attempted, std::string(attempt_opening) + *target, event.count());
  } else if (denials > 0 && event.is<events::Request>() && event.decision() == events::Decision::allow) {
    withdraw_look_ups(*this, event.gist().subject.host);
  }
}

void RunAccount::add_gap(const std::string& fault) {
  note_concern(*this, Verdict::broken, fault);
}

std::vector<Concern> RunAccount::concerns() const {
  std::vector<Concern> all = noted;
  const bool failed = std::ranges::count(all, Verdict::refused, &Concern::verdict) > 0;
  if (!start) {
    all.push_back({Verdict::broken, "has no recorded start"});
  } else if (!has_gate(start->intent)) {
    all.push_back({Verdict::ungated, "ran in no sandbox of ours"});
  } else if (!failed && (gate == false || (!gate && ended))) {
    all.push_back({Verdict::refused, "ended before the gate passed"});
  }
  if (!ended) all.push_back({Verdict::unfinished, "has no recorded end: it is live, or was killed"});
  std::ranges::stable_sort(all, std::greater(), &Concern::verdict);
  return all;
}

Verdict RunAccount::verdict() const {
  const std::vector<Concern> all = concerns();
  return all.empty() ? Verdict::clean : all.front().verdict;
}

std::string RunAccount::reason() const {
  const std::vector<Concern> all = concerns();
  std::vector<std::string> named;
  for (const Concern& concern : all) {
    if (named.size() < concerns_in_reason) named.push_back(concern.what);
  }
  if (named.size() < all.size()) named.push_back(fmt::format("and {} more", all.size() - named.size()));
  return join(named, "; ");
}

void RunAccount::fields(Shape& shape) {
  shape.field("run", run);
  shape.field("first_event", first_event);
  shape.field("started", started);
  shape.field("start", start);
  shape.field("gate", gate);
  shape.sparse("fingerprint", fingerprint);
  shape.field("ended", ended);
  shape.field("exit_code", exit_code);
  shape.sparse("frozen", frozen);
  shape.sparse("stopped", stopped);
  shape.sparse("denials", denials);
  shape.sparse("commands", commands);
  shape.sparse("failed_commands", failed_commands);
  shape.sparse("latest_command", latest_command);
  shape.field("held", held);
  shape.sparse("noted", noted);
  shape.sparse("harmless", harmless);
}

RunAccount account_of(const std::vector<Event>& events) {
  RunAccount account;
  for (const Event& event : events) account.add(event);
  return account;
}

}  // namespace cofferdam::ledger
