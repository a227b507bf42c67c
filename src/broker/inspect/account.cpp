#include "broker/inspect/account.hpp"

#include "broker/inspect/credential.hpp"
#include "broker/inspect/filter.hpp"
#include "ledger/events/secret.hpp"

namespace cofferdam::broker {
namespace {

std::vector<secrets::Match> search_head_text(const Vault& vault, std::string_view text, bool& is_whole) {
  if (text.empty()) return {};
  secrets::Searcher searcher(vault.watched);
  if (!searcher.feed(text)) is_whole = false;
  return searcher.found();
}

}  // namespace

Account::Account(Hub& hub, const Head& head, const Request& request, const Verdict& verdict)
    : hub_(hub), request_(request), verdict_(verdict) {
  if (hub.vault.watched->empty()) return;
  std::string credentials;
  std::string rest;
  rest.reserve(512);
  rest.append(head.method).append(1, '\0').append(head.authority).append(1, '\0').append(head.target);
  if (const auto form = hub.vault.revealing_form(head.authority)) {
    rest.append(1, '\0').append(*form);
    redacted_host_ = hub.vault.watched->redact(*form);
  }
  for (const auto& [name, value] : head.headers.fields) {
    (is_credential_header(name) ? credentials : rest)
        .append(1, '\0')
        .append(name)
        .append(1, '\0')
        .append(value);
  }
  in_credentials_ = search_head_text(hub.vault, credentials, is_searched_);
  elsewhere_ = search_head_text(hub.vault, rest, is_searched_);
  holds_secret_ = !elsewhere_.empty();
}

Judged<void> Account::clear_head(const policy::Route* route) {
  std::vector<secrets::Match> leaks = std::exchange(elsewhere_, {});
  const auto is_own = [&](const secrets::Match& match) {
    return route != nullptr && match.name == route->secret;
  };
  const auto may_pass = [&](const secrets::Match& match) {
    return route != nullptr && route->client_credentials && hub_.vault.found.contains(match.name);
  };
  const std::vector<secrets::Match> presented = std::exchange(in_credentials_, {});
  for (const secrets::Match& match : presented) {
    if (!is_own(match) && !may_pass(match)) leaks.push_back(match);
  }
  if (!leaks.empty()) {
    for (const secrets::Match& match : leaks) note_blocked(match);
    return std::unexpected(leak_refusal(leaks.front()));
  }
  if (route != nullptr && !is_searched_)
    return refused(403, "ambiguous_request", "the head holds compressed data that cannot be searched");
  for (const secrets::Match& match : presented) {
    if (may_pass(match)) note_sent(match, true);
    hub_.journal.note(events::SecretUsed{match.name, events::User::agent, host()});
  }
  return {};
}

std::string Account::host() const {
  return redacted_host_.empty() ? request_.destination.host : clip(redacted_host_);
}

events::Request Account::describe(events::Decision decision) const {
  // Redacting comes first, or cutting could leave most of a value.
  const auto shown = [&](const std::string& text) {
    return clip(holds_secret_ ? hub_.vault.watched->redact(text) : text);
  };
  events::Request event{.method = shown(request_.method),
                        .scheme = std::string(policy::name_of(request_.destination.scheme)),
                        .host = host(),
                        .port = request_.destination.port,
                        .path = shown(request_.target.path),
                        .query = shown(request_.target.query),
                        .decision = decision,
                        .websocket = request_.websocket};
  const bool is_allowed = decision == events::Decision::allow;
  if (is_allowed || verdict_.route == nullptr) event.rule = verdict_.rule;
  if (!verdict_.call.is_null() && !holds_secret_ && verdict_.call.dump().size() < 4096)
    event.call = verdict_.call;
  if (is_allowed) event.secret = verdict_.route->secret;
  return event;
}

events::Request Account::describe_denial(const Refusal& refusal) const {
  events::Request event = describe(events::Decision::deny);
  event.calls = verdict_.calls;
  event.code = refusal.code;
  event.reason = clip(refusal.reason);
  event.hint = clip(refusal.hint);
  return event;
}

void Account::note_denied(const Refusal& refusal) {
  hub_.journal.note(describe_denial(refusal));
}

void Account::note_allowed() {
  allowed_noted_ = true;
  hub_.journal.note(describe(events::Decision::allow));
}

void Account::note_outcome(int status, bool delivered, const Refusal* failure) {
  if (std::exchange(outcome_noted_, true)) return;
  const std::string& secret = verdict_.route->secret;
  if (delivered && !secret.empty())
    hub_.journal.note(events::SecretUsed{secret, events::User::broker, host()});
  if (status == 0 && (allowed_noted_ || !delivered)) return;
  events::Request event = describe(events::Decision::allow);
  event.status = status;
  if (failure != nullptr) {
    event.code = failure->code;
    event.error = clip(failure->reason);
  }
  if (allowed_noted_) return hub_.journal.note(events::Response{std::move(event)});
  hub_.journal.note(event);
}

void Account::note_sent(const secrets::Match& match, bool approved) {
  hub_.journal.note(events::SecretSent{.secret = match.name,
                                       .fingerprint = match.fingerprint,
                                       .host = host(),
                                       .blocked = !approved,
                                       .approved = approved});
}

void Account::note_seen_by_model(const secrets::Match& match) {
  hub_.journal.note(events::SecretSeen{
      .secret = match.name, .fingerprint = match.fingerprint, .place = "model_request", .detail = host()});
}

void Account::note_scrubbed(const secrets::Match& match) {
  hub_.journal.note(events::SecretScrubbed{match.name, match.fingerprint, host()});
}

}  // namespace cofferdam::broker
