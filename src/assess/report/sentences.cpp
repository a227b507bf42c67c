#include "assess/report/sentences.hpp"

#include <re2/re2.h>
#include <algorithm>
#include <array>
#include "base/text/text.hpp"
#include "ledger/events/catalog.hpp"

namespace cofferdam::assess {
namespace {

constexpr std::size_t longest_value_in_sentence = 240;

constexpr auto sentence_table = std::to_array<Sentence>({
    {"run.start", "Started[ in {directory}][, as the job {job}][ of the campaign {campaign}]"},
    {"run.stop", "Stopped: {reason}"},
    {"image", "Its root is the image {reference} ({id}), and its user is {user}"},
    {"run.freeze", "Frozen[: {reason}]"},
    {"run.thaw", "Thawed"},
    {"run.end", "Ended with status {exit_code}"},
    {"gate", "The gate [{ok?}passed][{ok!}refused]"},
    {"gate.changed", "The setup has changed: {changes}"},
    {"drill", "The drill [{ok?}passed][{ok!}failed]"},
    {"measure", "The defence {defence} was measured"},
    {"command.start", "Command {id} started: {command}"},
    {"command.end", "Command {id} ended with status {exit_code}"},
    {"container", "It is the container {name}, of the image {image}[, and goes without {dropped}]"},
    {"engine.refused", "The engine refused {request}: {reason}"},
    {"campaign.config", "The config of the campaign {campaign} was recorded"},
    {"dns", "Look-up of {name}[ ({type})][: {reason}]"},
    {"connection", "{protocol} to {address} port {port}[ ({host})][: {reason}][, which failed: {error}]"},
    {"request",
     "{method} {host}{path}[?{query}][ → {status}][, with the secret {secret}][: {reason}][, which failed: "
     "{error}]"},
    {"response", "{method} {host}{path}[?{query}][ was answered with {status}][ failed: {error}]"},
    {"route.uninspected", "Traffic to {host} port {port} is not inspected"},
    {"route.probed", "The new routes to {origins} [{ok?}passed][{ok!}failed] their checks"},
    {"port.published", "Port {port} was opened to the host[ as {host_port}][, approved by {approved_by}]"},
    {"config.saved", "{by} saved a yes in {path}"},
    {"call", "A call of {tool}[ with {arguments}][: {reason}][, approved by {approved_by}]"},
    {"call.result", "Result of {tool}[{trusted!}, which is untrusted]"},
    {"message.refused", "A message of the {from} was dropped on the way to or from {server}: {reason}"},
    {"tool.held", "The tool {tool} of {server} has changed, and waits for approval"},
    {"taint", "Untrusted content came from {source}"},
    {"policy", "Policy version {version}[: {verdict}][, approved by {approved_by}]"},
    {"routes", "Routes version {version}[: {verdict}][, approved by {approved_by}]"},
    {"policy.refused", "An update was not applied, so version {version} stays[: {reason}]"},
    {"approval.asked",
     "Question {id} ({type}) was asked[ about {tool}][ with {arguments}][: {method} {url}]"},
    {"approval.answered", "Question {id} got a [{approved?}yes][{approved!}no] ({by})"},
    {"planner.failed", "The planner gave no answer, so the policy stays: {reason}"},
    {"secret.readable", "{secret} is readable at {place}"},
    {"secret.seen", "{secret} appeared in {place}[ ({detail})][, as {encoding}]"},
    {"secret.sent", "{secret} was in a request for {host}[{blocked?}, which was blocked]"},
    {"secret.used", "{secret} was used at {host} by the {by}"},
    {"secret.scrubbed", "{host} sent {secret} back, and the broker took it out"},
    {"secret.stored", "{secret} is kept in the {store} {name}"},
    {"secret.revoked", "{secret} was revoked"},
    {"git.signed", "The {type} \"{subject}\" was signed with {key}"},
    {"git.unsigned", "A signature was refused: {reason}"},
    {"secret.restored", "{secret} is no longer revoked"},
    {"secret.refreshed", "{secret} was renewed"},
    {"secret.stale", "{secret} could not be renewed, so its last value stays in use: {reason}"},
    {"canary", "The canary {canary} was {signal}"},
    {"alert.raised", "[{test!}Alert][{test?}Test alert] {id}: {summary}"},
    {"alert.delivered", "Alert {id} reached {contact}"},
    {"alert.failed", "Alert {id} did not reach {contact}: {reason}"},
    {"alert.escalated", "Nobody acknowledged alert {id}, so it goes to {contact}"},
    {"alert.acknowledged", "Alert {id} was acknowledged by {by}"},
    {"workspace.held", "Changes wait for review ({changes})[: {paths}]"},
    {"workspace.applied", "Changes reached the host ({changes})[: {paths}]"},
    {"workspace.conflict", "Changes could not be applied or undone ({changes})[: {paths}]"},
    {"workspace.discarded", "Changes were dropped ({changes})[: {paths}]"},
    {"workspace.undone", "Changes were taken back ({changes})[: {paths}]"},
    {"workspace.unexamined",
     "Folders were too deep to search for protected paths ({folders}), such as {first}"},
    {"memory.labelled", "What the run wrote to the {store}[ in {name}] is labelled as untrusted"},
    {"memory.withheld", "Labelled facts were kept out of a result of {store} ({facts})"},
    {"memory.trusted", "A person lifted the label of {name} in the {store}"},
    {"memory.dropped", "A person dropped {name} from the {store}"},
    {"snapshot.restored", "The home starts from the snapshot {id}"},
});

bool is_set(const Json& value) {
  return value.is_true() || value.to_double() != 0 || !value.text().empty() || !value.items().empty() ||
         !value.members().empty();
}

std::string value_in_words(const Json& value) {
  if (value.is_string()) return value.text();
  std::vector<std::string> parts = value.texts();
  if (parts.size() != value.items().size()) return value.dump();
  for (const auto& [name, member] : value.members()) parts.push_back(name + " = " + member.dump());
  return parts.empty() ? value.dump() : join(parts, ", ");
}

/// `whole` is cleared if a field is not as the pattern needs it.
std::string fill_blanks(std::string_view pattern, const Json& fields, bool& whole) {
  std::string text;
  for (std::size_t open = 0; (open = pattern.find('{')) != std::string_view::npos;) {
    const std::size_t close = pattern.find('}', open);
    const std::string_view blank = pattern.substr(open + 1, close - open - 1);
    const bool only_asks = blank.ends_with('?') || blank.ends_with('!');
    const Json& value = fields[only_asks ? blank.substr(0, blank.size() - 1) : blank];
    whole = whole && is_set(value) != blank.ends_with('!');
    text += pattern.substr(0, open);
    if (!only_asks) {
      text += printable(blank == "command" ? shell_quote(value.texts()) : value_in_words(value),
                        longest_value_in_sentence);
    }
    pattern.remove_prefix(close + 1);
  }
  return text.append(pattern);
}

std::string fill_sentence(std::string_view pattern, const Json& fields) {
  std::string text;
  for (bool optional = false; !pattern.empty(); optional = !optional) {
    const std::size_t end = std::min(pattern.find(optional ? ']' : '['), pattern.size());
    bool whole = true;
    const std::string part = fill_blanks(pattern.substr(0, end), fields, whole);
    if (whole || !optional) text += part;
    pattern.remove_prefix(std::min(end + 1, pattern.size()));
  }
  return text;
}

}  // namespace

std::span<const Sentence> sentences() {
  return sentence_table;
}

std::string event_in_words(const ledger::Event& event) {
  if (!event.fault().empty()) return event.describe_fault();
  if (event.is_folded()) {
    return fill_sentence(
        "Only counted, in a flood[, of the tool {tool}][, for {host}][, for {name}][, at {address}][ port "
        "{port}]"
        "[, from {source}][, with {secret}]",
        encode(event.gist()));
  }
  const auto* const sentence = std::ranges::find(sentence_table, event.kind(), &Sentence::kind);
  if (sentence != sentence_table.end()) return fill_sentence(sentence->pattern, event.fields());
  const events::Declaration* declared = events::find_declaration(event.kind());
  if (declared == nullptr) return "An event that this release does not know; `cofferdam log` shows it";
  std::string meaning(declared->meaning);
  RE2::GlobalReplace(&meaning, R"(\[([^\]]*)\]\([^)]*\))", "\\1");  // Its links are for the reference page.
  return meaning;
}

std::string call_in_words(const Json& call) {
  if (call["tool"].text() == "http.request")
    return fill_sentence("{method} {scheme}://{host}{path}[?{query}][, with the secret {secret}]",
                         call["arguments"]);
  return fill_sentence("{tool}[ with {arguments}]", call);
}

}  // namespace cofferdam::assess
