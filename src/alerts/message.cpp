#include "alerts/message.hpp"

#include <sys/utsname.h>

#include "base/json/document.hpp"
#include "base/os/process.hpp"
#include "base/text/text.hpp"
#include "net/http/client.hpp"

namespace cofferdam::alerts {
namespace {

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
Json pagerduty_body(const Alert& alert, const Contact& contact, const std::string& routing_key) {
  const Json payload = Json::object({{"summary", headline_of(alert)},
                                     {"source", machine_name()},
                                     {"severity", alert.is_test() ? "info" : "critical"},
                                     {"timestamp", format_time(alert.time)},
                                     {"component", "cofferdam"},
                                     {"class", alert.cause},
                                     {"custom_details", plain_body(alert, contact)}});
  return Json::object({{"routing_key", routing_key},
                       {"event_action", "trigger"},
                       {"dedup_key", "cofferdam-" + alert.id},
                       {"client", "Cofferdam"},
                       {"payload", payload}});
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

Status post_message(const OutgoingMessage& message, const Contact& contact, const Environment& host,
                    Millis timeout) {
  net::HttpClientOptions options{.variables = host.variables, .timeout = timeout};
  if (!contact.ca_pem.empty()) options.trust.pem_texts.push_back(contact.ca_pem);
  for (const auto& [from, to] : contact.connect_to) options.connect_to[from] = TRY(net::HostPort::parse(to));
  const net::HttpReply reply =
      TRY(net::HttpClient(options).send({.method = "POST",
                                         .url = message.url,
                                         .headers = {{{"Content-Type", "application/json"}}},
                                         .body = message.body.dump()}));
  if (reply.ok()) return {};
  return fail("{} answered with status {}", TRY(net::Url::parse(message.url)).authority(), reply.status);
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

Status send(const Alert& alert, const Contact& contact, const Environment& host, Millis timeout) {
  const OutgoingMessage message = TRY(compose(alert, contact, host));
  if (contact.medium == Medium::command) return run_alert_command(message, contact, host, timeout);
  return post_message(message, contact, host, timeout);
}

}  // namespace cofferdam::alerts
