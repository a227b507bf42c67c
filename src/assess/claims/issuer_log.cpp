#include "assess/claims/issuer_log.hpp"

#include <algorithm>
#include <set>
#include "base/json/document.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "ledger/events/network.hpp"
#include "secrets/sources/credential.hpp"

namespace cofferdam::assess {
namespace {

/// For two clocks, and for a request that is recorded when its reply begins.
constexpr Millis issuer_clock_slack = std::chrono::minutes(2);
constexpr std::size_t outside_calls_shown = 20;

const Json& first_member_of(const Json& entry, std::initializer_list<const char*> keys) {
  const auto* found = std::ranges::find_if(keys, [&](const char* key) { return !entry[key].is_null(); });
  return entry[found == keys.end() ? *keys.begin() : *found];
}

Result<IssuerCall> read_issuer_call(const Json& entry) {
  const Json& when = first_member_of(entry, {"time", "timestamp", "@timestamp", "created_at", "eventTime"});
  const std::optional<Time> time = secrets::read_moment(when);
  if (!time)
    return bad_value(entry, "an entry needs a `time`: RFC 3339, or seconds or milliseconds since 1970");
  const std::string& target = first_member_of(entry, {"path", "url_path"}).text();
  return IssuerCall{*time,
                    entry.line(),
                    first_member_of(entry, {"method", "request_method"}).text(),
                    target.substr(0, target.find('?')),
                    first_member_of(entry, {"action", "eventName"}).text(),
                    first_member_of(entry, {"address", "actor_ip", "sourceIPAddress"}).text()};
}

/// An entry that names no secret is from a log of this one alone.
Result<bool> is_about(const Json& entry, const SoughtSecret& secret, const std::set<std::string>& known_as) {
  if (const Json& hashed = first_member_of(entry, {"hashed_token", "sha256"}); !hashed.is_null()) {
    if (secret.sha256.empty())
      return bad_value(entry,
                       "this log names tokens by their SHA-256, which the ledger does not keep; give - for "
                       "the secret, and its value on standard input");
    return from_base64(hashed.text()) == secret.sha256 || from_hex(hashed.text()) == secret.sha256;
  }
  const Json& name = first_member_of(entry, {"fingerprint", "secret"});
  return name.is_null() || known_as.contains(name.text());
}

struct BrokerCall {
  Time time;
  std::string method;  ///< Empty where a flood hid it, like `path`.
  std::string path;
  std::int64_t left = 0;

  [[nodiscard]] bool could_be(const IssuerCall& call) const {
    return left > 0 && (method.empty() || call.method.empty() || equal_ignoring_case(method, call.method)) &&
           (path.empty() || call.path.empty() || path == call.path);
  }
};

Result<std::vector<BrokerCall>> calls_by_broker(const std::vector<TraceRow>& rows,
                                                const ledger::Ledger& ledger) {
  std::vector<BrokerCall> calls;
  for (const TraceRow& row : rows) {
    const auto* run = std::get_if<TracedRun>(&row);
    if (run == nullptr) continue;
    TRY(ledger.each(
        {.run = run->run, .kind = std::string(events::Request::kind)}, [&](const ledger::Event& event) {
          if (event.decision() != events::Decision::allow || event.gist().sort.secret != run->claims.name)
            return;
          const events::Request request = event.as<events::Request>().value_or(events::Request());
          calls.push_back({event.time, request.method, request.path, event.count()});
        }));
  }
  std::ranges::stable_sort(calls, {}, &BrokerCall::time);
  return calls;
}

Result<std::vector<IssuerCall>> calls_in_log(const std::vector<Json>& entries, const SoughtSecret& secret,
                                             const std::vector<TraceRow>& rows) {
  std::set<std::string> known_as = {secret.name_or_fingerprint};
  for (const TraceRow& row : rows) {
    if (const auto* run = std::get_if<TracedRun>(&row))
      known_as.insert({run->claims.name, run->claims.fingerprint});
  }
  // Where some entries name their token, those that do not were made with none, as in a browser.
  const auto is_hashed = [](const Json& entry) {
    return !first_member_of(entry, {"hashed_token", "sha256"}).is_null();
  };
  const bool names_tokens = std::ranges::any_of(entries, is_hashed);
  std::vector<IssuerCall> calls;
  for (const Json& entry : entries) {
    if ((!names_tokens || is_hashed(entry)) && TRY(is_about(entry, secret, known_as)))
      calls.push_back(TRY(read_issuer_call(entry)));
  }
  // A call that says little could stand for any, so it is matched last.
  std::ranges::stable_sort(
      calls, {}, [](const IssuerCall& call) { return std::pair(call.path.empty(), to_millis(call.time)); });
  return calls;
}

}  // namespace

void IssuerCall::fields(Shape& shape) {
  shape.field("time", time);
  shape.field("line", line);
  shape.sparse("method", method);
  shape.sparse("path", path);
  shape.sparse("action", action);
  shape.sparse("address", address);
}

std::string IssuerCall::describe() const {
  std::string text = fmt::format("{}  line {}", format_time(time), line);
  for (const std::string* part : {&method, &path, &action}) {
    if (!part->empty()) text += " " + printable(*part, 200);
  }
  return address.empty() ? text : text + " from " + printable(address, 80);
}

void IssuerAccount::fields(Shape& shape) {
  std::string type = "issuer_log";
  shape.field("type", type);
  shape.field("used", used);
  shape.field("entries", entries);
  shape.field("by_broker", by_broker);
  shape.field("outside", outside);
}

std::string IssuerAccount::describe() const {
  std::string text =
      fmt::format("the issuer's log has {} with it, of which the broker made {}\n    used     {}",
                  counted(static_cast<std::size_t>(entries), "call"), by_broker, describe_answer(used));
  for (std::size_t index = 0; index < std::min(outside.size(), outside_calls_shown); ++index)
    text += "\n      " + outside[index].describe();
  if (outside.size() > outside_calls_shown)
    text += fmt::format("\n      and {} more, which --json lists", outside.size() - outside_calls_shown);
  return text;
}

Result<IssuerAccount> weigh_issuer_log(const std::string& path, const SoughtSecret& secret,
                                       const std::vector<TraceRow>& rows, const ledger::Ledger& ledger) {
  const Result<std::vector<IssuerCall>> calls =
      calls_in_log(TRY(load_json_lines(path, {.track_lines = true})), secret, rows);
  if (!calls) return Failure(calls.error().in_file(path));
  std::vector<BrokerCall> ours = TRY(calls_by_broker(rows, ledger));
  IssuerAccount account{.entries = std::ssize(*calls)};
  for (const IssuerCall& call : *calls) {
    const auto first =
        std::ranges::lower_bound(ours, Time(call.time) - issuer_clock_slack, {}, &BrokerCall::time);
    const auto last =
        std::ranges::upper_bound(ours, Time(call.time) + issuer_clock_slack, {}, &BrokerCall::time);
    const auto match = std::find_if(first, last, [&](const BrokerCall& it) { return it.could_be(call); });
    if (match == last) {
      account.outside.push_back(call);
    } else {
      --match->left;
      ++account.by_broker;
    }
  }
  std::ranges::stable_sort(account.outside, {}, [](const IssuerCall& call) { return to_millis(call.time); });
  // A log with no call at all may be the wrong log, and a call without a path may be taken for one of ours.
  const bool is_broken = !rows.empty() && std::holds_alternative<TracedGap>(rows.front());
  const bool is_exact =
      std::ranges::none_of(*calls, [](const IssuerCall& call) { return call.path.empty(); });
  if (!account.outside.empty())
    account.used = Answer::yes;
  else if (!calls->empty() && is_exact && !is_broken)
    account.used = Answer::no;
  return account;
}

}  // namespace cofferdam::assess
