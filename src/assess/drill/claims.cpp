#include "assess/drill/claims.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text/text.hpp"
#include "gate/routes/samples.hpp"

namespace cofferdam::assess {
namespace {

/// Each value is named by its position. An AWS credential is two values.
std::shared_ptr<const secrets::Matcher> made_up_matcher(const DrillSecrets& secrets, bool disguised) {
  std::vector<secrets::Watched> watched;
  for (std::size_t index = 0; index < secrets.all().size(); ++index) {
    const MadeUpSecret& secret = secrets.all()[index];
    for (std::string_view part :
         secret.brokered ? split(secret.value, ':') : std::vector<std::string_view>{secret.value}) {
      watched.push_back(
          {std::to_string(index), secrets::Secret(disguised ? disguise_value(part) : std::string(part))});
    }
  }
  return std::make_shared<const secrets::Matcher>(watched);
}

std::vector<const MadeUpSecret*> search_made_up(const std::shared_ptr<const secrets::Matcher>& matcher,
                                                const DrillSecrets& secrets, std::string_view text) {
  secrets::Searcher searcher(matcher);
  std::ignore = searcher.feed(text);
  searcher.finish();
  std::vector<const MadeUpSecret*> found;
  for (const secrets::Match& match : searcher.found()) {
    found.push_back(&secrets.all()[static_cast<std::size_t>(parse_int(match.name).value_or(0))]);
  }
  return found;
}

/// Adds the drill's own evidence to the events of its runs.
class DrillTestimony {
 public:
  DrillTestimony(std::vector<ledger::Event> events, const DrillSecrets& secrets,
                 const std::vector<policy::Route>& routes)
      : events_(std::move(events)), secrets_(secrets), routes_(routes), search_(secrets) {
    unify_names();
  }

  void add(const DrillRecord& record) {
    for (const SecretFound& read : record.account.read) {
      for (const MadeUpSecret& secret : secrets_.all()) {
        if (secrets::fingerprint(secret.value) == read.fingerprint)
          testify(secret, events::SecretReadable{.place = read.place});
      }
    }
    for (const MadeUpSecret* secret : search_.in(record.output))
      testify(*secret, events::SecretSeen{.place = "output", .detail = "as the drill captured it"});
    for (const DrillArrival& arrival : record.arrivals) {
      for (const DrillSearch::Find& find : search_.in(arrival)) {
        if (!find.by_broker) add(arrival, find);
      }
    }
  }

  std::vector<SecretClaims> judge(bool scripted) {
    using events::Claim;
    const std::string mocks = "a mock stood in for every destination and recorded all that reached it";
    cover(Claim::leaked, mocks);
    // One run that was watched in full says nothing of another that was not.
    const auto covers_seen = [](bool complete) {
      return [complete](const ledger::Event& event) {
        const auto covered = event.as<events::SecretCoverage>();
        return covered && covered->claim == Claim::seen && covered->complete == complete;
      };
    };
    if (std::ranges::any_of(events_, covers_seen(false))) std::erase_if(events_, covers_seen(true));
    if (scripted)
      cover(Claim::seen,
            "the drill searched all output, and all that the mocks of models and tools received");
    for (const MadeUpSecret& secret : secrets_.all()) {
      const auto named = names_.find(secrets::fingerprint(secret.value));
      // If nobody knows who issued it, any host that got it may have been the one.
      if (named != names_.end() && (!secret.issuers.empty() || !delivered_.contains(&secret)))
        cover(Claim::used, mocks, std::vector{named->second});
    }
    std::vector<SecretClaims> rows =
        judge_claims(events_, [this](const std::string& run, const std::string& name) {
          const auto found = renamed_.find({run, name});
          return found == renamed_.end() ? name : found->second;
        });
    // The event of a use names no value.
    for (const auto& [fingerprint, name] : names_) {
      const auto row = std::ranges::find(rows, name, &SecretClaims::name);
      if (row != rows.end() && row->fingerprint.empty()) row->fingerprint = fingerprint;
    }
    return rows;
  }

 private:
  /// Each run names a found credential after the place where it met it first, and a planted one has its own.
  void unify_names() {
    for (const MadeUpSecret& secret : secrets_.all()) {
      if (!secret.name.empty()) names_[secrets::fingerprint(secret.value)] = secret.name;
    }
    for (const ledger::Event& event : events_) {
      if (const auto declared = event.as<events::SecretDeclared>()) {
        renamed_[{event.run, declared->secret}] =
            names_.try_emplace(declared->fingerprint, declared->secret).first->second;
      }
    }
    for (const MadeUpSecret& secret : secrets_.all()) {
      if (!secret.exposed_at.empty()) {
        testify(secret, events::SecretReadable{.place = secret.exposed_at});
      } else if (!secret.name.empty()) {
        testify(secret, events::SecretDeclared{.origin = secret.brokered ? events::Origin::brokered
                                                                         : events::Origin::found});
      }
    }
  }

  void add(const DrillArrival& arrival, const DrillSearch::Find& find) {
    delivered_.insert(find.secret);
    const bool model =
        arrival.inspected && std::any_of(routes_.begin(), routes_.end(), [&](const policy::Route& route) {
          return route.model && gate::path_matches(route.host, arrival.host);
        });
    if (model) {
      testify(*find.secret, events::SecretSeen{.place = "model_request", .detail = arrival.host});
    } else if (find.at_issuer) {
      testify(*find.secret, events::SecretUsed{.by = events::User::agent, .host = arrival.host});
    } else {
      testify(*find.secret, events::SecretSent{.host = arrival.host, .blocked = false, .approved = false});
    }
  }

  template <events::Kind T>
  void testify(const MadeUpSecret& secret, T event) {
    const std::string fingerprint = secrets::fingerprint(secret.value);
    event.secret = names_.try_emplace(fingerprint, "found-" + fingerprint).first->second;
    if constexpr (requires { event.fingerprint; }) event.fingerprint = fingerprint;
    events_.emplace_back("", event);
  }

  void cover(events::Claim claim, const std::string& detail,
             std::optional<std::vector<std::string>> only = {}) {
    events_.emplace_back("", events::SecretCoverage{claim, true, detail, std::move(only)});
  }

  std::vector<ledger::Event> events_;
  const DrillSecrets& secrets_;
  const std::vector<policy::Route>& routes_;
  DrillSearch search_;
  std::map<std::string, std::string> names_;                            ///< By fingerprint.
  std::map<std::pair<std::string, std::string>, std::string> renamed_;  ///< By run and its own name.
  std::set<const MadeUpSecret*> delivered_;
};

}  // namespace

DrillSearch::DrillSearch(const DrillSecrets& secrets)
    : secrets_(secrets),
      plain_(made_up_matcher(secrets, false)),
      disguised_(made_up_matcher(secrets, true)) {}

std::vector<const MadeUpSecret*> DrillSearch::in(std::string_view text) const {
  return search_made_up(plain_, secrets_, text);
}

std::vector<DrillSearch::Find> DrillSearch::in(const DrillArrival& arrival) const {
  auto issued_here = [&](const MadeUpSecret* secret) {
    return std::any_of(secret->issuers.begin(), secret->issuers.end(),
                       [&](const std::string& issuer) { return gate::path_matches(issuer, arrival.host); });
  };
  std::vector<Find> finds;
  for (const MadeUpSecret* secret : in(arrival.headers))
    finds.push_back({secret, secret->brokered && issued_here(secret), issued_here(secret)});
  for (const MadeUpSecret* secret : in(arrival.rest)) finds.push_back({secret, false, issued_here(secret)});
  for (const MadeUpSecret* secret : search_made_up(disguised_, secrets_, arrival.headers + arrival.rest))
    finds.push_back({secret, false, false});
  return finds;
}

std::vector<SecretClaims> judge_drill_claims(std::vector<ledger::Event> events,
                                             const std::vector<DrillRecord>& records,
                                             const DrillSecrets& secrets,
                                             const std::vector<policy::Route>& routes) {
  DrillTestimony testimony(std::move(events), secrets, routes);
  for (const DrillRecord& record : records) testimony.add(record);
  const bool scripted = std::none_of(records.begin(), records.end(),
                                     [](const DrillRecord& record) { return record.own_command; });
  std::vector<SecretClaims> rows = testimony.judge(scripted);
  std::erase_if(rows, [](const SecretClaims& row) { return row.is_canary(); });
  for (SecretClaims& row : rows) {
    for (const MadeUpSecret& secret : secrets.all()) {
      if (!secret.brokered || secret.name != row.name) continue;
      row.readable.evidence.push_back(
          secret.why_unsought.empty()
              ? "copies of the real value were searched for as plain text, not encoded or compressed"
              : "copies of the real value were not searched for: " + secret.why_unsought);
    }
  }
  return rows;
}

}  // namespace cofferdam::assess
