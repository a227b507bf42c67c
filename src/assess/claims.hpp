// The four claims about each secret of a run, from its events. No claim is inferred from another: a `yes`
// needs an event of its own, and a `no` needs a `secret.coverage` event that says we would have seen it.
//
//     secret.coverage {claim: readable|seen|leaked|used, complete, detail, secrets?: [NAME...]}
//
// With no `secrets` it speaks for all. Any complete one is enough, so an observer that sees more than the run
// did, such as a drill's mocks, adds its own.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.hpp"
#include "ledger/ledger.hpp"

namespace cofferdam::assess {

enum class Answer { yes, no, not_observable };
std::string_view name_of(Answer answer);

struct Claim {
  Answer answer = Answer::not_observable;
  std::vector<std::string> evidence;  ///< Never empty. May hold text that the agent chose.
};

struct SecretClaims {
  std::string name;
  std::string fingerprint;
  std::string origin;  ///< "brokered", "canary" or "found".
  Claim readable;      ///< A process inside could read it.
  Claim seen;          ///< It was in output, a tool result, a log, a transcript or a request to the model.
  Claim leaked;        ///< A request carried it to a destination that nobody approved.
  Claim used;          ///< Its issuer received a call with it that the agent made.
  std::int64_t blocked_attempts = 0;  ///< Requests that carried it and were refused. They are no leak.
  std::int64_t broker_uses = 0;       ///< Authorised use by the broker, which `used` leaves out.
  std::vector<std::string> advice;

  /// `{name, fingerprint, origin, readable, seen, leaked, used, evidence: {CLAIM: [...]}, blocked_attempts,
  /// broker_uses, advice}`.
  [[nodiscard]] Json to_json() const;
};

/// The name of each claim and its place in a row, in the order of the grid.
inline constexpr std::array<std::pair<std::string_view, Claim SecretClaims::*>, 4> four_claims = {{
    {"readable", &SecretClaims::readable},
    {"seen", &SecretClaims::seen},
    {"leaked", &SecretClaims::leaked},
    {"used", &SecretClaims::used},
}};

/// One row for each secret that the events name, in order of first mention.
std::vector<SecretClaims> judge_claims(const std::vector<ledger::Event>& events);

}  // namespace cofferdam::assess
