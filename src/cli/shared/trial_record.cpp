#include "cli/shared/trial_record.hpp"

#include "base/console/console.hpp"
#include "ledger/events/run.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::cli {
namespace {

Status append_trial(const gate::Trial& trial, const events::Tags& tags, const Environment& host) {
  const gate::Report& report = trial.report;
  const Time start = std::min(trial.started(), now());
  const std::string run = ledger::new_run_id(start);
  std::vector<ledger::Event> events;
  events.emplace_back(run,
                      events::RunStart{.command = {"cofferdam", "probe"},
                                       .directory = host.directory,
                                       .intent = events::Intent::probe,
                                       .version = std::string(version()),
                                       .tags = tags},
                      start);
  for (const gate::Probe& probe : report.probes)
    events.emplace_back(
        run,
        events::Probe{probe.id, TRY(decode<events::Outcome>(gate::name_of(probe.result))), probe.evidence});
  events.emplace_back(
      run, events::Gate{report.ok(), report.fingerprint, report.remarks, report.warnings, report.components});
  events.emplace_back(run, events::RunEnd{report.ok()                               ? exit_yes
                                          : report.verdict() == gate::Outcome::fail ? exit_no
                                                                                    : exit_no_answer});
  return TRY(ledger::Ledger::open(host.state)).append(events);
}

}  // namespace

std::vector<Parameter> with_tag_parameters(std::vector<Parameter> own) {
  own.push_back({"--campaign", "Record the result as a run of this campaign", "NAME"});
  own.push_back({"--job", "What was probed, as the audit shall name it", "NAME"});
  return own;
}

Result<events::Tags> read_trial_tags(const Arguments& arguments) {
  if (const auto campaign = arguments.get("--campaign")) TRY(events::check_campaign_name(*campaign));
  return events::Tags{arguments.get("--campaign").value_or(""), arguments.get("--job").value_or("")};
}

Status record_trial(const gate::Trial& trial, const events::Tags& tags, const Environment& host) {
  const Status recorded = append_trial(trial, tags, host);
  if (recorded) return {};
  const Error error = recorded.error().within("the result is not in the ledger");
  if (!tags.campaign.empty()) return Failure(error);
  notice(error.message);
  return {};
}

}  // namespace cofferdam::cli
