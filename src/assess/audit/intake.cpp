#include "assess/audit/intake.hpp"

#include "assess/report/backend.hpp"
#include "base/console/console.hpp"
#include "base/text/text.hpp"

namespace cofferdam::assess {
namespace {

constexpr std::size_t most_other_campaigns = 100;

/// Most events of a campaign are such probes, and no verdict rests on them, so they are not parsed.
bool is_passed_probe(const ledger::StoredEvent& event) {
  constexpr std::string_view opening = R"({"id":")";
  if (event.kind != events::Probe::kind || !event.fields.starts_with(opening)) return false;
  const std::size_t end_of_id = event.fields.find_first_of("\"\\", opening.size());
  return end_of_id != std::string_view::npos &&
         event.fields.substr(end_of_id).starts_with(R"(","result":"pass","evidence":")");
}

/// Other events may come after a run's end, such as an acknowledgement or an apply.
bool shows_a_live_run(std::string_view kind) {
  return kind == events::RunStart::kind || kind == events::Gate::kind || kind == events::RunEnd::kind;
}

}  // namespace

Intake::Intake(Audit& audit, const std::string& only)
    : audit_(audit), wanted_{audit.summary().campaign, only} {
  wanted_.erase("");
}

void Intake::add_gap(const std::string& fault) {
  audit_.add_gap(fault);
  for (auto& [id, run] : open_) run.account.add_gap(fault);
}

void Intake::classify(const ledger::Event& start, OpenRun& run) {
  const auto started = start.as<events::RunStart>();
  if (!started) return;
  const std::string& campaign = started->tags.campaign;
  run.is_drill = started->intent == events::Intent::drill;
  run.is_audited = wanted_.size() == wanted_.count(campaign);
  if (!run.is_audited && !campaign.empty() && others_.size() < most_other_campaigns) others_.insert(campaign);
}

Status Intake::add(const ledger::StoredEvent& stored, const std::string& fault) {
  if (!fault.empty()) add_gap(fault);
  if (stored.kind == events::LedgerLoss::kind && (has_begun_ || wanted_.empty())) {
    add_gap(
        "the ledger " +
        stored.read().as<events::LedgerLoss>().value_or(events::LedgerLoss{.reason = "lost events"}).reason);
  }
  auto place = open_.find(stored.run);
  const bool is_new = place == open_.end();
  if (stored.run.empty() || (is_new && !shows_a_live_run(stored.kind))) return {};
  if (is_new) place = open_.try_emplace(std::string(stored.run)).first;
  OpenRun& run = place->second;

  if (run.is_audited || run.is_drill) {
    ++run.events;
    run.digest.update(stored.hash);
    if (is_passed_probe(stored)) return {};
    const ledger::Event event = stored.read();
    // A start that cannot be trusted may be this campaign's.
    if (is_new && fault.empty()) classify(event, run);
    if (is_new && !fault.empty()) run.account.add_gap(fault);
    has_begun_ = has_begun_ || run.is_audited;
    run.account.add(event);
    if (const auto gate = event.as<events::Gate>()) {
      TRY(audit_.add_components(gate->fingerprint, gate->components));
      if (run.account.start) run.backend = backend_shown(run.account.start->intent, *gate).value_or("");
    }
  }
  if (stored.kind != events::RunEnd::kind) return {};
  TRY(hand_over(run));
  open_.erase(place);
  return {};
}

Status Intake::hand_over(OpenRun& run) {
  if (run.is_drill) TRY(audit_.add_drill(run.account));
  return run.is_audited ? audit_.add_run(run.account, run.events, to_hex(run.digest.finish()), run.backend)
                        : Status();
}

Status Intake::finish() {
  for (auto& [id, run] : open_) TRY(hand_over(run));
  open_.clear();
  return {};
}

Result<ledger::ChainCheck> audit_ledger(const ledger::Ledger& ledger, Audit& audit) {
  Intake intake(audit);
  Progress progress("auditing");
  bool met_a_fault = false;
  ledger::ChainCheck chain = TRY(ledger::walk_chain(
      ledger, {.visit =
                   [&](const ledger::StoredEvent& event, const std::string& fault) {
                     met_a_fault = met_a_fault || !fault.empty();
                     return intake.add(event, fault);
                   },
               .progress = [&](std::size_t done, std::size_t total) { progress.update(done, total); }}));
  if (chain.fault && !met_a_fault) intake.add_gap(*chain.fault);
  TRY(intake.finish());
  TRY(audit.conclude());

  const std::string& campaign = audit.summary().campaign;
  if (audit.summary().runs > 0 || chain.fault) return chain;
  if (campaign.empty())
    return bad_input("there is no run yet; start some with `cofferdam batch --campaign NAME`");
  return bad_input("no run belongs to a campaign `{}`{}", printable(campaign),
                   printable(did_you_mean(campaign, intake.other_campaigns())));
}

}  // namespace cofferdam::assess
