// What the ledger is told of one request.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker/inspect/judge.hpp"
#include "broker/inspect/request.hpp"
#include "broker/state/hub.hpp"
#include "ledger/events/network.hpp"

namespace cofferdam::broker {

class Account {
 public:
  /// Searches `head` for watched values, as it came. `request` and `verdict` are read when events are noted.
  Account(Hub& hub, const Head& head, const Request& request, const Verdict& verdict);

  /// Accounts for the values in the head, now that the route is known; null if the request is refused anyway.
  /// A route's own secret in a credential header is replaced and so does no harm, and a credential that the
  /// sandbox holds may go to a route with `client_credentials`. Any other value refuses the request.
  Judged<void> clear_head(const policy::Route* route);

  /// Of the head, until `clear_head`.
  [[nodiscard]] bool is_free_of_secrets() const {
    return is_searched_ && in_credentials_.empty() && elsewhere_.empty();
  }

  [[nodiscard]] events::Request describe_denial(const Refusal& refusal) const;
  void note_denied(const Refusal& refusal);
  /// Before a request takes effect. `note_outcome` then adds an event of its own.
  void note_allowed();
  /// Once, when the response begins or the request fails. A status of zero means that the client left first.
  void note_outcome(int status, bool delivered, const Refusal* failure = nullptr);

  void note_blocked(const secrets::Match& match) { note_sent(match, false); }
  void note_seen_by_model(const secrets::Match& match);
  void note_scrubbed(const secrets::Match& match);

 private:
  [[nodiscard]] events::Request describe(events::Decision decision) const;
  [[nodiscard]] std::string host() const;
  void note_sent(const secrets::Match& match, bool approved);

  Hub& hub_;
  const Request& request_;
  const Verdict& verdict_;
  std::vector<secrets::Match> in_credentials_;
  std::vector<secrets::Match> elsewhere_;
  std::string redacted_host_;  ///< If the host holds a value, which lower case would hide from redaction.
  bool is_searched_ = true;
  bool holds_secret_ = false;
  bool allowed_noted_ = false;
  bool outcome_noted_ = false;
};

}  // namespace cofferdam::broker
