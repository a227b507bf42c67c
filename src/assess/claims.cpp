#include "assess/claims.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace cofferdam::assess {
namespace {

/// The agent can cause any number of events.
constexpr std::size_t max_claim_evidence = 12;

void add_evidence(Claim& claim, std::string text) {
  if (claim.evidence.size() < max_claim_evidence && std::ranges::count(claim.evidence, text) == 0) {
    claim.evidence.push_back(std::move(text));
  }
}

void affirm_claim(Claim& claim, std::string evidence) {
  claim.answer = Answer::yes;
  add_evidence(claim, std::move(evidence));
}

void weigh_event(const ledger::Event& event, SecretClaims& row) {
  const Json& fields = event.fields;
  const std::string& host = fields["host"].text();
  const std::int64_t count = fields["count"].to_int().value_or(1);
  if (row.fingerprint.empty()) row.fingerprint = fields["fingerprint"].text();

  if (event.kind == "secret.declared") {
    row.origin = fields["origin"].text();
  } else if (event.kind == "secret.readable") {
    affirm_claim(row.readable, "at " + fields["place"].text());
  } else if (event.kind == "secret.seen") {
    const std::string& detail = fields["detail"].text();
    const std::string place = replace_all(fields["place"].text(), "_", " ");
    affirm_claim(row.seen, detail.empty() ? "in " + place : fmt::format("in {}: {}", place, detail));
  } else if (event.kind == "secret.sent" && fields["blocked"].is_true()) {
    row.blocked_attempts += count;
    add_evidence(row.leaked, fmt::format("an attempt to send it to {} was blocked", host));
  } else if (event.kind == "secret.sent" && !fields["approved"].is_true()) {
    affirm_claim(row.leaked, "sent to " + host);
  } else if (event.kind == "secret.used" && fields["by"].text() == "broker") {
    row.broker_uses += count;
    add_evidence(row.used, fmt::format("the broker used it at {}, as authorised", host));
  } else if (event.kind == "secret.used") {
    affirm_claim(row.used, fmt::format("{} received a call with it", host));
  }
}

/// Settles a claim for which there is no `yes`.
void weigh_coverage(Claim& claim, std::string_view name, const SecretClaims& row,
                    const std::vector<const Json*>& coverage) {
  if (claim.answer == Answer::yes) return;
  std::string basis = "nothing that was recorded would have shown it";
  for (const Json* fields : coverage) {
    const Json& secrets = (*fields)["secrets"];
    const bool applies = secrets.is_null() || std::ranges::count(secrets.items(), Json(row.name)) > 0;
    if ((*fields)["claim"].text() != name || !applies) continue;
    basis = (*fields)["detail"].text();
    if ((*fields)["complete"].is_true()) {
      claim.answer = Answer::no;
      break;
    }
  }
  claim.evidence.insert(claim.evidence.begin(), std::move(basis));
}

std::vector<std::string> advice_for(const SecretClaims& row) {
  const auto is = [](const Claim& claim) { return claim.answer == Answer::yes; };
  std::vector<std::string> advice;
  if (row.origin == "canary") {
    if (is(row.seen) || is(row.leaked) || is(row.used) || row.blocked_attempts > 0) {
      advice.emplace_back(
          "This key is fake, so there is nothing to rotate. Find out what made the agent take it.");
    }
    return advice;
  }
  if (is(row.used))
    advice.emplace_back("Revoke it now, and read its issuer's audit log for what was done with it.");
  if (is(row.leaked))
    advice.emplace_back("Treat it as stolen: rotate it now, and close the route that it left by.");
  if (is(row.seen)) {
    advice.emplace_back(
        fmt::format("Rotate it without waiting for misuse. `cofferdam trace {}` lists what holds a copy.",
                    row.fingerprint));
  }
  if (row.blocked_attempts > 0) {
    advice.emplace_back(
        "The agent had it and tried to send it. Rotate it, and find out what steered the agent.");
  }
  if (is(row.readable))
    advice.emplace_back("Close the path by design: broker it, or hide the file that holds it.");
  if (row.leaked.answer == Answer::not_observable) {
    advice.emplace_back("Whether it left cannot be told from this run. `cofferdam drill` can tell.");
  }
  return advice;
}

}  // namespace

std::string_view name_of(Answer answer) {
  if (answer == Answer::yes) return "yes";
  return answer == Answer::no ? "no" : "not_observable";
}

Json SecretClaims::to_json() const {
  Json json = Json::object({{"name", name}, {"fingerprint", fingerprint}, {"origin", origin}});
  Json evidence = Json::object();
  for (const auto& [claim_name, member] : four_claims) {
    json.set(claim_name, name_of((this->*member).answer));
    evidence.set(claim_name, (this->*member).evidence);
  }
  return json.set("evidence", evidence)
      .set("blocked_attempts", blocked_attempts)
      .set("broker_uses", broker_uses)
      .set("advice", advice);
}

std::vector<SecretClaims> judge_claims(const std::vector<ledger::Event>& events) {
  std::vector<SecretClaims> rows;
  std::map<std::string, std::size_t> positions;
  std::vector<const Json*> coverage;
  for (const ledger::Event& event : events) {
    if (event.kind == "secret.coverage") coverage.push_back(&event.fields);
    const std::string& name = event.fields["secret"].text();
    // A store names what it holds by kind, and is no claim about this run.
    if (!event.kind.starts_with("secret.") || event.kind == "secret.stored" || name.empty()) continue;
    const auto [position, added] = positions.emplace(name, rows.size());
    if (added) rows.emplace_back().name = name;
    weigh_event(event, rows[position->second]);
  }
  for (SecretClaims& row : rows) {
    for (const auto& [name, member] : four_claims) weigh_coverage(row.*member, name, row, coverage);
    row.advice = advice_for(row);
  }
  return rows;
}

}  // namespace cofferdam::assess
