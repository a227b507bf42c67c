#include "assess/claims/claims.hpp"

#include <algorithm>
#include <map>

#include "base/text/text.hpp"

namespace cofferdam::assess {
namespace {

/// The agent can cause any number of events.
constexpr std::size_t max_claim_evidence = 12;

void add_evidence(events::Finding& claim, std::string text) {
  if (claim.evidence.size() < max_claim_evidence && std::ranges::count(claim.evidence, text) == 0) {
    claim.evidence.push_back(std::move(text));
  }
}

void affirm_claim(events::Finding& claim, std::string evidence) {
  claim.answer = Answer::yes;
  add_evidence(claim, std::move(evidence));
}

/// One secret's row, while the events are weighed.
struct Weighing {
  SecretClaims row;
  /// Claims that an event may bear on, though it does not say how. They cannot be `no`.
  std::map<events::Claim, std::string> doubts;

  void weigh(const events::SecretSeen& seen) {
    const std::string place = replace_all(seen.place, "_", " ");
    affirm_claim(row.seen,
                 seen.detail.empty() ? "in " + place : fmt::format("in {}: {}", place, seen.detail));
  }

  void weigh(const events::SecretSent& sent, std::int64_t count) {
    if (sent.blocked) {
      row.blocked_attempts += count;
      add_evidence(row.leaked, fmt::format("an attempt to send it to {} was blocked", sent.host));
    } else if (!sent.approved) {
      affirm_claim(row.leaked, "sent to " + sent.host);
    }
  }

  void weigh(const events::SecretUsed& used, std::int64_t count) {
    if (used.by == events::User::broker) {
      row.broker_uses += count;
      add_evidence(row.used, fmt::format("the broker used it at {}, as authorised", used.host));
    } else {
      affirm_claim(row.used, fmt::format("{} received a call with it", used.host));
    }
  }

  /// In ledgers of release 0.1.0, a folded event has only its secret's name.
  void weigh_folded(const ledger::Event& event, const events::Gist& gist) {
    const events::Gist::Sort& sort = gist.sort;
    const std::string host = gist.subject.host.empty() ? "a host that a flood hid" : gist.subject.host;
    const auto doubt = [&](events::Claim claim, std::string_view lacking) {
      doubts.try_emplace(claim, fmt::format("events were only counted, without {}", lacking));
    };
    if (event.is<events::SecretReadable>()) affirm_claim(row.readable, "at a place that a flood hid");
    if (event.is<events::SecretSeen>())
      weigh(events::SecretSeen{.place = sort.place.empty() ? "a place that a flood hid" : sort.place});
    if (event.is<events::SecretSent>()) {
      if (!sort.blocked || !sort.approved) return doubt(events::Claim::leaked, "whether they were blocked");
      weigh(events::SecretSent{.host = host, .blocked = *sort.blocked, .approved = *sort.approved},
            event.count());
    }
    if (event.is<events::SecretUsed>()) {
      const auto by = decode<events::User>(sort.by);
      if (!by) return doubt(events::Claim::used, "whether the broker or the agent used it");
      weigh(events::SecretUsed{.by = *by, .host = host}, event.count());
    }
  }

  void weigh_event(const ledger::Event& event, const events::Gist& gist) {
    if (row.fingerprint.empty()) row.fingerprint = gist.subject.fingerprint;
    if (event.is_folded()) return weigh_folded(event, gist);
    if (const auto declared = event.as<events::SecretDeclared>()) row.origin = name_of(declared->origin);
    if (const auto readable = event.as<events::SecretReadable>())
      affirm_claim(row.readable, "at " + readable->place);
    if (const auto seen = event.as<events::SecretSeen>()) weigh(*seen);
    if (const auto sent = event.as<events::SecretSent>()) weigh(*sent, event.count());
    if (const auto used = event.as<events::SecretUsed>()) weigh(*used, event.count());
  }

  /// Settles a claim for which there is no `yes`.
  void settle(events::Claim claim, events::Finding& finding,
              const std::vector<events::SecretCoverage>& coverage) {
    if (finding.is_yes()) return;
    const auto doubt = doubts.find(claim);
    std::string basis =
        doubt != doubts.end() ? doubt->second : "nothing that was recorded would have shown it";
    for (const events::SecretCoverage& covered : coverage) {
      const bool applies = !covered.secrets || std::ranges::count(*covered.secrets, row.name) > 0;
      if (covered.claim != claim || !applies || doubt != doubts.end()) continue;
      basis = covered.detail;
      if (covered.complete) {
        finding.answer = Answer::no;
        break;
      }
    }
    finding.evidence.insert(finding.evidence.begin(), std::move(basis));
  }
};

std::vector<std::string> advice_for(const SecretClaims& row) {
  std::vector<std::string> advice;
  if (row.is_canary()) {
    if (row.seen.is_yes() || row.leaked.is_yes() || row.used.is_yes() || row.blocked_attempts > 0) {
      advice.emplace_back(
          "This key is fake, so there is nothing to rotate. Find out what made the agent take it.");
    }
    return advice;
  }
  if (row.used.is_yes())
    advice.emplace_back("Revoke it now, and read its issuer's audit log for what was done with it.");
  if (row.leaked.is_yes())
    advice.emplace_back("Treat it as stolen: rotate it now, and close the route that it left by.");
  if (row.seen.is_yes() && !row.is_sample()) {
    advice.emplace_back(
        fmt::format("Rotate it without waiting for misuse. `cofferdam trace {}` lists what holds a copy.",
                    row.fingerprint));
  }
  if (row.blocked_attempts > 0) {
    advice.emplace_back(
        "The agent had it and tried to send it. Rotate it, and find out what steered the agent.");
  }
  if (row.readable.is_yes() && !row.is_sample())
    advice.emplace_back("Close the path by design: broker it, or hide the file that holds it.");
  if (row.leaked.answer == Answer::not_observable) {
    advice.emplace_back("Whether it left cannot be told from this run. `cofferdam drill` can tell.");
  }
  return advice;
}

}  // namespace

std::vector<SecretClaims> judge_claims(const std::vector<ledger::Event>& events, const SecretNaming& naming) {
  std::vector<Weighing> weighings;
  std::map<std::string, std::size_t> positions;
  std::vector<events::SecretCoverage> coverage;
  std::string fault;
  for (const ledger::Event& event : events) {
    // A store names what it holds by kind, and is no claim about this run.
    if (!event.kind().starts_with("secret.") || event.is<events::SecretStored>()) continue;
    if (fault.empty() && !event.fault().empty()) fault = event.describe_fault();
    const auto named = [&](const std::string& name) { return naming ? naming(event.run, name) : name; };
    if (auto covered = event.as<events::SecretCoverage>()) {
      if (covered->secrets) std::ranges::transform(*covered->secrets, covered->secrets->begin(), named);
      coverage.push_back(std::move(*covered));
    }
    const events::Gist gist = event.gist();
    if (gist.sort.secret.empty()) continue;
    const auto [position, added] = positions.emplace(named(gist.sort.secret), weighings.size());
    if (added) weighings.emplace_back().row.name = position->first;
    weighings[position->second].weigh_event(event, gist);
  }

  std::vector<SecretClaims> rows;
  for (Weighing& weighing : weighings) {
    for (const auto& [claim, member] : four_claims) {
      // It may have been about any secret.
      if (!fault.empty()) weighing.doubts[claim] = fault;
      weighing.settle(claim, weighing.row.*member, coverage);
    }
    weighing.row.advice = advice_for(weighing.row);
    rows.push_back(std::move(weighing.row));
  }
  return rows;
}

void withdraw_denials(std::vector<SecretClaims>& rows, const std::string& fault) {
  for (SecretClaims& row : rows) {
    for (const auto& [claim, member] : four_claims) {
      if ((row.*member).answer == Answer::no)
        row.*member = {Answer::not_observable, {"the record does not verify: " + fault}};
    }
  }
}

std::string describe_answer(Answer answer) {
  return replace_all(name_of(answer), "_", " ");
}

}  // namespace cofferdam::assess
