#include "gate/notes/alert_proof.hpp"

#include "base/text/text.hpp"
#include "gate/notes/note.hpp"

namespace cofferdam::gate {
namespace {

std::string contact_names(const std::vector<alerts::Contact>& contacts) {
  std::vector<std::string> names;
  names.reserve(contacts.size());
  for (const alerts::Contact& contact : contacts) names.push_back(printable(contact.name));
  return join(names, ", ");
}

/// The test alert that proves delivery, sent now if need be. It may have failed.
Result<alerts::Alert> proving_alert(const AlertProofTerms& terms, alerts::Dispatcher& dispatcher, Time time) {
  const GateNote note(terms.state, "proof", terms.term.fingerprint);
  const Fd lock = TRY(note.lock());
  const Result<alerts::Alert> earlier = alerts::Queue(terms.state).find(TRY(note.load())["alert"].text());
  if (earlier && terms.term.covers(earlier->time, time) && earlier->is_delivered()) return *earlier;

  std::string reason = fmt::format("the setup {} has no proof of delivery", terms.term.fingerprint);
  if (earlier)
    reason = earlier->time < terms.term.not_before
                 ? "many runs are about to start"
                 : "the last one is older than " + format_duration(terms.term.lifetime);
  const bool awaits_person = terms.acknowledge_within.has_value();
  if (earlier && awaits_person && !earlier->acknowledged) dispatcher.settle(*earlier);
  alerts::Alert alert =
      TRY(dispatcher.test(alerts::make_test_alert(terms.run, reason, terms.contacts), awaits_person));
  if (alert.is_delivered()) TRY(note.save(Json::object({{"alert", alert.id}})));
  return alert;
}

Status prove_acknowledgement(const AlertProofTerms& terms, const alerts::Dispatcher& dispatcher,
                             const alerts::Alert& alert, Report& report) {
  const alerts::Queue queue(terms.state);
  const std::string command = fmt::format("`cofferdam alert ack {}`", alert.id);
  const std::string wait = format_duration(*terms.acknowledge_within);
  if (!alert.acknowledged) terms.tell(fmt::format("waiting up to {} for somebody to run {}", wait, command));
  if (TRY(alerts::await_acknowledgement(queue, alert.id, *terms.acknowledge_within))) {
    // Whoever acknowledged it may lack the variable that holds the routing key.
    if (!alert.acknowledged) dispatcher.settle(alert);
    report.add("alerts.acknowledged", Outcome::pass,
               fmt::format("{} acknowledged the test alert {}",
                           printable(TRY(queue.find(alert.id)).acknowledged_by), alert.id));
  } else {
    report.add(
        "alerts.acknowledged", Outcome::fail,
        fmt::format("nobody acknowledged the test alert within {}; run {} and start again", wait, command));
  }
  return {};
}

}  // namespace

Status prove_alerts(const AlertProofTerms& terms, alerts::Dispatcher& dispatcher, Time time, Report& report) {
  if (terms.contacts.empty()) {
    report.add("alerts.delivery", Outcome::not_checked,
               "the config has no [[alert]], so nobody would be told");
    return {};
  }
  const alerts::Alert alert = TRY(proving_alert(terms, dispatcher, time));
  if (!alert.is_delivered()) {
    report.add(
        "alerts.delivery", Outcome::fail,
        fmt::format(
            "a test alert did not reach {}. Mend the [[alert]], and try it with `cofferdam alert test`",
            alert.describe_failures()));
    return {};
  }
  report.add("alerts.delivery", Outcome::pass,
             fmt::format("the test alert {} reached {} at {}", alert.id, contact_names(terms.contacts),
                         format_time(alert.time)));
  return terms.acknowledge_within ? prove_acknowledgement(terms, dispatcher, alert, report) : Status();
}

Status forget_alert_proof(const std::string& state, const std::string& fingerprint) {
  return GateNote(state, "proof", fingerprint).remove();
}

}  // namespace cofferdam::gate
