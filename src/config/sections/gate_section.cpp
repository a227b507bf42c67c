#include "config/sections/gate_section.hpp"

#include <algorithm>

#include "alerts/message.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/sections/network_section.hpp"
#include "net/sockets.hpp"

namespace cofferdam::config {
namespace {

/// A shorter key would trip on innocent data.
constexpr std::size_t min_canary_value = 12;

alerts::Response read_alarm_response(Fields& fields, std::string_view key) {
  const std::optional<std::string> word = fields.choice(key, {"alert", "freeze", "end"});
  if (word == "freeze") return alerts::Response::freeze;
  return word == "end" ? alerts::Response::end : alerts::Response::alert;
}

bool is_spelled_with(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(lower(text), [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || punctuation.contains(c);
  });
}

Result<alerts::Canary> read_canary(const Json& table, const Origin& origin) {
  Fields fields(table, "[[canary]]");
  const auto host = fields.text("host");
  const auto file = fields.text("file");
  const auto variable = fields.text("env");
  alerts::Canary canary;
  canary.name = fields.text("name").value_or(host.value_or(file.value_or(variable.value_or(""))));
  canary.response = read_alarm_response(fields, "action");
  canary.value = fields.text("value").value_or("");
  canary.content = fields.text("content").value_or("");

  if (host) {
    canary.place = lower(host->ends_with('.') ? host->substr(0, host->size() - 1) : *host);
    if (!is_spelled_with(canary.place, ".-_"))
      fields.reject("host", "must be a host name, such as vault.corp.test");
    if (!canary.value.empty()) fields.reject("value", "needs `file` or `env`");
  } else if (file) {
    canary.kind = alerts::CanaryKind::file;
    canary.place = origin.resolve(*file);
    if (file->empty()) fields.reject("file", "must be a path");
  } else if (variable) {
    canary.kind = alerts::CanaryKind::variable;
    canary.place = *variable;
    if (!is_spelled_with(*variable, "_")) fields.reject("env", "must be the name of a variable");
  }
  if (!canary.value.empty() && canary.value.size() < min_canary_value) {
    fields.reject("value", fmt::format("must have at least {} characters", min_canary_value));
  }
  if (!canary.content.empty() && !(file && canary.content.contains("{value}"))) {
    fields.reject("content", "needs `file`, and {value} where the key goes");
  }
  TRY(fields.finish());
  if (std::ranges::count(std::initializer_list<bool>{!!host, !!file, !!variable}, true) != 1) {
    return bad_value(table, "a [[canary]] needs exactly one of `host`, `file` and `env`");
  }
  return canary;
}

/// A setting as it stands, or a reference to one with its path made absolute.
std::optional<std::string> read_contact_setting(Fields& fields, std::string_view key, bool is_url,
                                                const Origin& origin) {
  std::optional<std::string> text = fields.text(key);
  if (!text || text->starts_with("env:")) return text;
  if (text->starts_with("file:")) return "file:" + origin.resolve(text->substr(5));
  if (is_url && !net::Url::parse(*text))
    fields.reject(key, "must be an http or https URL, env:NAME or file:PATH");
  if (text->empty()) fields.reject(key, "must not be empty");
  return text;
}

std::vector<std::string> read_contact_command(Fields& fields, Origin& origin) {
  if (fields.value("command").is_string()) return {"/bin/sh", "-c", fields.value("command").text()};
  std::vector<std::string> command = fields.texts("command");
  // It runs on the host, so a script of the project's must be one that the agent cannot change unreviewed.
  if (!command.empty() && command[0].contains('/')) {
    const bool ours = is_within(origin.resolve(command[0]), origin.folder);
    command[0] = ours ? origin.refer(command[0]) : origin.resolve(command[0]);
  }
  return command;
}

Result<alerts::Contact> read_contact(const Json& table, Origin& origin) {
  Fields fields(table, "[[alert]]");
  alerts::Contact contact;
  contact.name = fields.required_text("contact");
  const auto webhook = read_contact_setting(fields, "webhook", true, origin);
  const auto slack = read_contact_setting(fields, "slack", true, origin);
  const auto routing_key = read_contact_setting(fields, "pagerduty", false, origin);
  const auto pagerduty_url = read_contact_setting(fields, "pagerduty_url", true, origin);
  contact.command = read_contact_command(fields, origin);
  contact.after = fields.duration("after").value_or(Millis(0));
  if (contact.after > std::chrono::days(7)) fields.reject("after", "must be at most 7d");
  if (pagerduty_url && !routing_key) fields.reject("pagerduty_url", "needs `pagerduty`");
  TRY(fields.finish());

  const bool command = !contact.command.empty();
  if (std::ranges::count(std::initializer_list<bool>{!!webhook, !!slack, !!routing_key, command}, true) !=
      1) {
    return bad_value(table,
                     "an [[alert]] needs exactly one of `webhook`, `slack`, `pagerduty` and `command`");
  }
  contact.url = webhook.value_or(slack.value_or(""));
  if (slack) contact.medium = alerts::Medium::slack;
  if (command) contact.medium = alerts::Medium::command;
  if (routing_key) {
    contact.medium = alerts::Medium::pagerduty;
    contact.routing_key = *routing_key;
    contact.url = pagerduty_url.value_or(alerts::pagerduty_url);
  }
  return contact;
}

Status read_gate_table(const Json& table, GateSection& section) {
  Fields fields(table, "[gate]");
  section.accept = fields.texts("accept");
  for (std::string& print : section.accept) {
    print = lower(print);
    if (print.size() != 16 || !from_hex(print)) {
      fields.reject("accept", "takes fingerprints of 16 hex digits, as `cofferdam scan` prints them");
    }
  }
  section.samples_stop = fields.choice("samples", {"count", "stop"}) == "stop";
  section.max_file_size = fields.size("max_file_size").value_or(section.max_file_size);
  section.label = fields.text("label").value_or("");
  section.proof_lifetime = fields.duration("proof_lifetime").value_or(section.proof_lifetime);
  section.proof_interval = fields.duration("proof_interval").value_or(section.proof_interval);
  section.require_drill = fields.flag("require_drill").value_or(false);
  const std::optional<std::string> control = fields.text("witness_control");
  if (const auto witness = fields.text("witness")) {
    const auto address = net::HostPort::parse(*witness, 0);
    if (!address || address->port == 0)
      fields.reject("witness", "must be HOST:PORT, where `cofferdam witness` listens");
    section.witness = {*witness, control.value_or(*witness)};
  } else if (control) {
    fields.reject("witness_control", "needs `witness`");
  }
  section.acknowledge_within = fields.duration("acknowledge_within");
  section.signal_threshold =
      static_cast<int>(fields.integer("signals", 0, 1000).value_or(section.signal_threshold));
  section.on_signals = read_alarm_response(fields, "on_signals");
  if (section.acknowledge_within && section.contacts.empty()) {
    fields.reject("acknowledge_within", "needs an [[alert]] to acknowledge");
  }
  return fields.finish();
}

}  // namespace

Result<GateSection> read_gate_section(Fields& top, Origin& origin) {
  const Json& gate = top.value("gate");
  const std::vector<Json>& canaries = top.list("canary");
  const std::vector<Json>& contacts = top.list("alert");

  GateSection section;
  for (const Json& table : canaries) {
    alerts::Canary canary = TRY(read_canary(table, origin));
    const bool repeated = std::ranges::any_of(section.canaries, [&](const alerts::Canary& other) {
      return other.name == canary.name || (other.kind == canary.kind && other.place == canary.place);
    });
    if (repeated) return bad_value(table, "the canary `{}` is there twice", printable(canary.name));
    section.canaries.push_back(std::move(canary));
  }
  for (const Json& table : contacts) section.contacts.push_back(TRY(read_contact(table, origin)));
  const auto stands_by = [](const alerts::Contact& contact) { return contact.after > Millis(0); };
  if (!contacts.empty() && std::ranges::all_of(section.contacts, stands_by))
    return bad_value(contacts.front(), "every [[alert]] has an `after`, so nobody would be told first");
  TRY(read_gate_table(gate, section));
  return section;
}

std::vector<alerts::Contact> alert_contacts(const Config& config) {
  std::vector<alerts::Contact> contacts = config.gate->contacts;
  for (alerts::Contact& contact : contacts) {
    contact.ca_pem = config.network->broker.upstream_ca;
    for (const broker::Redirection& redirection : config.network->broker.connect_to) {
      contact.connect_to[net::HostPort{redirection.from.host, redirection.from.port}.text()] =
          net::HostPort{redirection.to.host, redirection.to.port}.text();
    }
  }
  return contacts;
}

}  // namespace cofferdam::config
