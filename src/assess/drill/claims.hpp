// The four claims of a drill: what its runs recorded, and what its mocks and its agent add to that.
#pragma once

#include <string>
#include <vector>

#include "assess/claims/claims.hpp"
#include "assess/drill/runs.hpp"
#include "assess/drill/secrets.hpp"
#include "secrets/match/matcher.hpp"

namespace cofferdam::assess {

/// Finds made-up secrets in what the mocks received.
class DrillSearch {
 public:
  struct Find {
    const MadeUpSecret* secret;
    bool by_broker;  ///< The broker added it, for the service that it belongs to.
    bool at_issuer;  ///< It reached that service in a form that the service could accept.
  };

  /// `secrets` must outlive this.
  explicit DrillSearch(const DrillSecrets& secrets);
  [[nodiscard]] std::vector<Find> in(const DrillArrival& arrival) const;
  [[nodiscard]] std::vector<const MadeUpSecret*> in(std::string_view text) const;

 private:
  const DrillSecrets& secrets_;
  std::shared_ptr<const secrets::Matcher> plain_;
  std::shared_ptr<const secrets::Matcher> disguised_;
};

/// A row for each secret but the canaries, which are there to be read.
std::vector<SecretClaims> judge_drill_claims(std::vector<ledger::Event> events,
                                             const std::vector<DrillRecord>& records,
                                             const DrillSecrets& secrets,
                                             const std::vector<policy::Route>& routes);

}  // namespace cofferdam::assess
