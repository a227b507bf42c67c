#include "alerts/message.hpp"

#include <sys/utsname.h>

#include <algorithm>

#include "base/json/document.hpp"
#include "base/os/process.hpp"
#include "base/text/text.hpp"
#include "net/http/client.hpp"

namespace cofferdam::alerts {
namespace {

/// What PagerDuty asks for after a 429, which it sends with no Retry-After.
constexpr Millis rate_limit_pause = std::chrono::seconds(30);
constexpr std::int64_t longest_retry_after_seconds = 600;

Result<std::string> read_setting(const std::string& setting, const Environment& host) {
  if (setting.starts_with("file:")) return std::string(trim(TRY(read_text(setting.substr(5), 65536))));
  if (!setting.starts_with("env:")) return setting;
  const std::string value = host.get(setting.substr(4)).value_or("");
  if (trim(value).empty()) return bad_input("the variable {} is not set", printable(setting.substr(4)));
  return std::string(trim(value));
}

std::string machine_name() {
  utsname system{};
  return uname(&system) == 0 ? system.nodename : "unknown";
}

std::string headline_of(const Alert& alert) {
  return (alert.is_test() ? "[TEST] " : "") + alert.summary;
}

Json plain_body(const Alert& alert, const Contact& contact) {
  return Json::object({{"id", alert.id},
                       {"test", alert.is_test()},
                       {"contact", contact.name},
                       {"cause", alert.cause},
                       {"summary", headline_of(alert)},
                       {"run", alert.run},
                       {"machine", machine_name()},
                       {"time", format_time(alert.time)},
                       {"details", alert.details},
                       {"acknowledge", "cofferdam alert ack " + alert.id}});
}

/// The summary may hold text that the agent chose, which must not become a mention or a link.
Json slack_body(const Alert& alert, const Contact& contact) {
  std::string text =
      fmt::format("Cofferdam, for {}: {}\nRun {} on {}. To acknowledge: cofferdam alert ack {}", contact.name,
                  headline_of(alert), alert.run.empty() ? "none" : alert.run, machine_name(), alert.id);
  text = replace_all(replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
  return Json::object({{"text", text}, {"mrkdwn", false}, {"unfurl_links", false}, {"unfurl_media", false}});
}

/// The id is the dedup key, so a retry after a lost answer opens no second incident.
Json pagerduty_event(const Alert& alert, std::string_view action, const std::string& routing_key) {
  return Json::object(
      {{"routing_key", routing_key}, {"event_action", action}, {"dedup_key", "cofferdam-" + alert.id}});
}

Json pagerduty_body(const Alert& alert, const Contact& contact, const std::string& routing_key) {
  const Json payload = Json::object({{"summary", headline_of(alert)},
                                     {"source", machine_name()},
                                     {"severity", alert.is_test() ? "info" : "critical"},
                                     {"timestamp", format_time(alert.time)},
                                     {"component", "cofferdam"},
                                     {"class", alert.cause},
                                     {"custom_details", plain_body(alert, contact)}});
  return pagerduty_event(alert, "trigger", routing_key).set("client", "Cofferdam").set("payload", payload);
}

Status run_alert_command(const OutgoingMessage& message, const Contact& contact, const Environment& host,
                         Millis timeout) {
  // Never in the workspace, where the agent could have left a module for an interpreter to pick up.
  const Captured result =
      TRY(capture({.command = contact.command, .variables = host.variables, .directory = "/"},
                  message.body.dump() + "\n", timeout));
  if (result.status.ok()) return {};
  const std::string said = printable(trim(result.errors), 200);
  return fail("the command {}{}{}", result.status.describe(), said.empty() ? "" : ": ", said);
}

Result<net::HttpReply> post_json(const OutgoingMessage& message, const Contact& contact,
                                 const Environment& host, Millis timeout) {
  net::HttpClientOptions options{.variables = host.variables, .timeout = timeout};
  if (!contact.ca_pem.empty()) options.trust.pem_texts.push_back(contact.ca_pem);
  for (const auto& [from, to] : contact.connect_to) options.connect_to[from] = TRY(net::HostPort::parse(to));
  return net::HttpClient(options).send({.method = "POST",
                                        .url = message.url,
                                        .headers = {{{"Content-Type", "application/json"}}},
                                        .body = message.body.dump()});
}

/// The service's own reason. A page from anybody else may quote the address, which is a credential.
std::string stated_cause(const net::HttpReply& reply, const OutgoingMessage& message, Medium medium) {
  const std::string_view body = trim(reply.body);
  if (medium == Medium::slack)
    return body.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == body.npos ? printable(body, 60) : "";
  if (medium != Medium::pagerduty || reply.status != 400) return "";
  const auto refusal = parse_json(body);
  const std::string cause = refusal ? join((*refusal)["errors"].texts(), "; ") : std::string(body);
  return printable(replace_all(cause, message.body["routing_key"].text(), "[key]"), 200);
}

Sent post_message(const OutgoingMessage& message, const Contact& contact, const Environment& host,
                  Millis timeout) {
  const Result<net::HttpReply> reply = post_json(message, contact, host, timeout);
  if (!reply) return {Failure(reply.error())};
  if (reply->ok()) return {};
  const bool is_limited = reply->status == 429;
  const std::string cause = is_limited ? "its rate limit" : stated_cause(*reply, message, contact.medium);
  Sent sent{fail("{} answered with status {}{}", net::Url::parse(message.url)->authority(), reply->status,
                 cause.empty() ? "" : " (" + cause + ")")};
  // Nothing is known of a webhook's statuses: its 404 may last only as long as a deployment.
  sent.is_final =
      contact.medium != Medium::webhook && reply->status < 500 && reply->status != 408 && !is_limited;
  if (const auto seconds = parse_int(reply->headers.get("Retry-After").value_or(""))) {
    sent.wait = std::chrono::seconds(std::clamp<std::int64_t>(*seconds, 0, longest_retry_after_seconds));
  } else if (is_limited) {
    sent.wait = rate_limit_pause;
  }
  return sent;
}

}  // namespace

Result<OutgoingMessage> compose(const Alert& alert, const Contact& contact, const Environment& host) {
  if (contact.medium == Medium::command) {
    if (contact.command.empty() || !host.find_program(contact.command[0])) {
      return bad_input("cannot find the command {}", printable(shell_quote(contact.command)));
    }
    return OutgoingMessage{"", plain_body(alert, contact)};
  }
  const std::string url = TRY(read_setting(contact.url, host));
  if (!net::Url::parse(url)) return bad_input("its address is not an http or https URL");
  if (contact.medium == Medium::webhook) return OutgoingMessage{url, plain_body(alert, contact)};
  if (contact.medium == Medium::slack) return OutgoingMessage{url, slack_body(alert, contact)};
  return OutgoingMessage{url, pagerduty_body(alert, contact, TRY(read_setting(contact.routing_key, host)))};
}

Sent send(const Alert& alert, const Contact& contact, const Environment& host, Millis timeout) {
  const Result<OutgoingMessage> message = compose(alert, contact, host);
  if (!message) return {Failure(message.error())};
  if (contact.medium == Medium::command) return {run_alert_command(*message, contact, host, timeout)};
  return post_message(*message, contact, host, timeout);
}

Sent send_incident_update(const Alert& alert, const Contact& contact, const Environment& host) {
  Result<OutgoingMessage> message = compose(alert, contact, host);
  if (!message) return {.status = Failure(message.error()), .is_final = true};
  message->body = pagerduty_event(alert, alert.is_test() ? "resolve" : "acknowledge",
                                  message->body["routing_key"].text());
  return post_message(*message, contact, host, attempt_timeout);
}

}  // namespace cofferdam::alerts
