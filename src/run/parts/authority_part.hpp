// The run's live policy, for other parts. Its control verbs are those of run/control/authority_control.hpp.
// Recording a `taint` event from anywhere taints the run.
#pragma once

#include "authority/authority.hpp"
#include "authority/journal/journal.hpp"
#include "run/context/part.hpp"
#include "run/context/request.hpp"

namespace cofferdam::run {

/// As configured; otherwise a person where there is one.
authority::Approver approver_of(const Request& request);
/// Whether `cofferdam allow` needs no other yes than the user's own.
bool takes_users_word(const Request& request);

class RouteUpdates;

/// Both are valid once this part has planned.
class AuthorityPart : public Part {
 public:
  virtual authority::Authority& authority() = 0;
  /// Writes to the run's ledger and terminal.
  virtual authority::Journal& journal() = 0;
  virtual RouteUpdates& routes() = 0;
};

}  // namespace cofferdam::run
