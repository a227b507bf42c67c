#include "run/control/secret_control.hpp"

#include <algorithm>
#include <future>
#include <map>
#include <set>

#include "base/text/text.hpp"
#include "config/sections/secrets_section.hpp"
#include "ledger/events/secret.hpp"
#include "ledger/store/ledger.hpp"
#include "run/control/control.hpp"
#include "secrets/sources/fetcher.hpp"
#include "secrets/sources/revocations.hpp"

namespace cofferdam::run {
namespace {

using HeldSecrets = Result<std::vector<verbs::HeldSecret>>;
using StatusByName = std::map<std::string, SecretStatus>;

constexpr Millis confirmation_timeout{5'000};

void add_fingerprint(SecretStatus& status, const std::string& fingerprint) {
  if (!fingerprint.empty() &&
      std::ranges::find(status.fingerprints, fingerprint) == status.fingerprints.end()) {
    status.fingerprints.push_back(fingerprint);
  }
}

/// Asks all at once, so that one run that is suspended delays no other. Runs that ended meanwhile are left
/// out.
std::map<std::string, HeldSecrets> check_live_runs(const Environment& host) {
  constexpr std::size_t at_once = 64;
  const std::vector<std::string> runs = live_runs(host);
  std::map<std::string, HeldSecrets> answers;
  for (std::size_t first = 0; first < runs.size(); first += at_once) {
    std::map<std::string, std::future<HeldSecrets>> pending;
    for (std::size_t at = first; at < std::min(first + at_once, runs.size()); ++at) {
      pending[runs[at]] = std::async(std::launch::async, [&, at] {
        return send_control(host, runs[at], verbs::CheckSecrets(), confirmation_timeout);
      });
    }
    for (auto& [run, answer] : pending) answers.emplace(run, answer.get());
  }
  const std::vector<std::string> still_live = live_runs(host);
  std::erase_if(answers, [&](const auto& each) {
    return !each.second && std::ranges::find(still_live, each.first) == still_live.end();
  });
  return answers;
}

/// Adds the value that each source gave last, and the values that live runs hold.
Status add_recorded_secrets(StatusByName& statuses, const Environment& host) {
  const ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));
  const std::vector<std::string> live = live_runs(host);
  std::map<std::pair<std::string, std::string>, std::string> renewed;  // By run and name.
  std::set<std::pair<std::string, std::string>> sources;               // By name and source.
  TRY(ledger.each({.kind = std::string(events::SecretRefreshed::kind)}, [&](const ledger::Event& event) {
    if (const auto fresh = event.as<events::SecretRefreshed>())
      renewed[{event.run, fresh->secret}] = fresh->fingerprint;
  }));
  const ledger::Query declarations{.kind = std::string(events::SecretDeclared::kind), .newest_first = true};
  return ledger.each(declarations, [&](const ledger::Event& event) {
    const auto declared = event.as<events::SecretDeclared>();
    if (!declared || declared->origin != events::Origin::brokered) return;
    const bool is_live = std::ranges::find(live, event.run) != live.end();
    if (!sources.emplace(declared->secret, declared->source).second && !is_live) return;
    SecretStatus& status = statuses[declared->secret];
    const auto latest = renewed.find({event.run, declared->secret});
    add_fingerprint(status, latest != renewed.end() ? latest->second : declared->fingerprint);
    if (status.source.empty()) status.source = declared->source;
    if (status.last_run.empty()) status.last_run = event.run;
    if (is_live) status.live_runs.push_back(event.run);
  });
}

void add_configured_secret(SecretStatus& status, const config::SecretEntry& entry, const Environment& host) {
  const auto credential = secrets::Fetcher(host).peek(entry.source);
  if (credential) return add_fingerprint(status, credential->value.fingerprint());
  status.fault = credential.error().message;
}

/// Makes live runs read the revocations again. Returns the values that they still use under `name`.
std::vector<std::string> notify_live_runs(const std::string& name, const Environment& host,
                                          RevocationOutcome& outcome) {
  std::vector<std::string> in_use;
  outcome.stopped.clear();
  outcome.unconfirmed.clear();
  for (const auto& [run, answer] : check_live_runs(host)) {
    if (!answer) {
      outcome.unconfirmed.push_back(answer.error().within("the run " + run));
      continue;
    }
    for (const verbs::HeldSecret& secret : *answer) {
      if (secret.name != name) continue;
      outcome.stopped.push_back(run);
      if (!secret.revoked) in_use.push_back(secret.fingerprint);
    }
  }
  return in_use;
}

template <class Kind>
Status record_outside_runs(const Environment& host, const std::string& name,
                           const std::vector<std::string>& fingerprints) {
  ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));
  for (const std::string& fingerprint : fingerprints) TRY(ledger.append("", Kind{{name, fingerprint}}));
  return {};
}

}  // namespace

Json SecretStatus::to_json() const {
  return Json::object({{"name", name},
                       {"source", source},
                       {"fingerprint", fingerprints.empty() ? Json() : Json(fingerprints.front())},
                       {"revoked", revoked},
                       {"live_runs", live_runs},
                       {"last_run", last_run.empty() ? Json() : Json(last_run)}});
}

Result<std::vector<SecretStatus>> list_secrets(const config::Config& config, const Environment& host) {
  StatusByName statuses;
  for (const config::SecretEntry& entry : config.secrets->secrets) {
    statuses[entry.name].source = entry.source.describe();
    if (entry.source.kind != secrets::Source::Kind::command)
      add_configured_secret(statuses[entry.name], entry, host);
  }
  TRY(add_recorded_secrets(statuses, host));
  const std::vector<secrets::Revocation> revocations = TRY(secrets::load_revocations(host));
  for (const secrets::Revocation& each : revocations) add_fingerprint(statuses[each.name], each.fingerprint);
  std::vector<SecretStatus> list;
  for (auto& [name, status] : statuses) {
    status.name = name;
    status.revoked =
        !status.fingerprints.empty() && secrets::is_revoked(revocations, status.fingerprints.front());
    list.push_back(std::move(status));
  }
  return list;
}

Result<RevocationOutcome> revoke_secret(const std::string& name, const config::Config& config,
                                        const Environment& host) {
  StatusByName statuses;
  SecretStatus& status = statuses[name];
  RevocationOutcome outcome;
  const auto revoke = [&]() -> Status {
    // A run may have renewed its value meanwhile, or not have recorded it yet; its answer says so.
    for (int round = 0; round < 5; ++round) {
      if (!status.fingerprints.empty()) TRY(secrets::add_revocations(host, name, status.fingerprints));
      const std::vector<std::string> in_use = notify_live_runs(name, host, outcome);
      if (in_use.empty()) return {};
      for (const std::string& fingerprint : in_use) add_fingerprint(status, fingerprint);
    }
    return fail("a live run keeps getting new values for `{}`; stop that run", name);
  };
  // Live runs come first: the ledger may be large or damaged, and a source's command slow.
  TRY(revoke());
  const std::size_t live_values = status.fingerprints.size();
  const Status recorded = add_recorded_secrets(statuses, host);
  const config::SecretEntry* entry = config.secrets->find(name);
  if (entry != nullptr) add_configured_secret(status, *entry, host);
  if (status.fingerprints.size() > live_values) TRY(revoke());
  TRY(recorded);
  if (status.fingerprints.empty() && entry != nullptr) {
    return fail("{} gives no value now, and no run has used `{}`, so nothing was revoked",
                printable(entry->source.describe()), name);
  }
  if (status.fingerprints.empty()) {
    std::vector<std::string> names;
    for (const auto& [known, other] : statuses) {
      if (known != name) names.push_back(known);
    }
    for (const config::SecretEntry& each : config.secrets->secrets) names.push_back(each.name);
    return bad_input("no run has used a secret `{}`, and the config here has none{}", printable(name, 80),
                     did_you_mean(name, names).empty() ? "; `cofferdam secret list` shows the names"
                                                       : did_you_mean(name, names));
  }
  outcome.fingerprints = status.fingerprints;
  TRY(record_outside_runs<events::SecretRevoked>(host, name, outcome.fingerprints));
  return outcome;
}

Result<RevocationOutcome> restore_secret(const std::string& name, const Environment& host) {
  RevocationOutcome outcome;
  for (const secrets::Revocation& each : TRY(secrets::load_revocations(host))) {
    if (each.name == name) outcome.fingerprints.push_back(each.fingerprint);
  }
  if (outcome.fingerprints.empty())
    return bad_input("nothing is revoked under the name `{}`", printable(name, 80));
  TRY(record_outside_runs<events::SecretRestored>(host, name, outcome.fingerprints));
  TRY(secrets::remove_revocations(host, name));
  notify_live_runs(name, host, outcome);
  return outcome;
}

}  // namespace cofferdam::run
