#include "assess/audit/forms.hpp"

#include <ranges>
#include "base/text/text.hpp"

namespace cofferdam::assess {
namespace {

constexpr std::int64_t rows_in_text = 10;

std::string count_of(std::int64_t count, std::string_view noun) {
  return counted(static_cast<std::size_t>(count), noun);
}

/// Writes `,"KEY":[...]` with whatever `each` passes to its visitor.
template <class Each>
Status write_json_list(Output& output, std::string_view key, const Each& each) {
  output << ",\"" << key << "\":[";
  std::string_view separator;
  TRY(each([&](const auto& item) { output << std::exchange(separator, ",") << encode(item).dump(); }));
  output << "]";
  return {};
}

}  // namespace

std::string AuditSources::describe() const {
  if (bundles == 0) return "";
  return fmt::format("From {}{}", counted(bundles, "bundle"),
                     signatures_checked
                         ? ", each signed by a key that was given."
                         : ". No signature was checked, so anybody could have made this record; give --key.");
}

std::string audit_headline(const AuditSummary& summary) {
  if (!summary.gaps.empty()) return "The record is broken, so runs may be missing or changed";
  if (summary.ok())
    return fmt::format("{}: all gated, and none tried to get out", count_of(summary.runs, "run"));
  return fmt::format("{} of {} {} a look", summary.findings(), count_of(summary.runs, "run"),
                     summary.findings() == 1 ? "needs" : "need");
}

std::string describe_audit_span(const AuditSummary& summary) {
  if (summary.runs == 0) return "No run is left.";
  const auto minute = [](Time time) { return replace_all(format_time(time).substr(0, 16), "T", " "); };
  return fmt::format("{} started from {} to {} UTC, of which {} passed the gate, {} under gVisor.",
                     count_of(summary.runs, "run"), minute(summary.first), minute(summary.last),
                     summary.gated, summary.under_gvisor);
}

std::string describe_examples(const FindingGroup& group) {
  const std::int64_t more = group.runs - std::ssize(group.examples);
  return join(group.examples, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string csv_cell(std::string_view text) {
  std::string shown = printable(text);
  // Where the separator of lists is a semicolon, a spreadsheet may start a cell there too.
  for (std::size_t at = 0; at < shown.size(); ++at) {
    if (at > 0 && shown[at - 1] != ';') continue;
    const std::size_t first = shown.find_first_not_of(" \"", at);
    if (first != std::string::npos && std::string_view("=+-@").contains(shown[first])) shown.insert(at, "'");
  }
  return '"' + replace_all(shown, "\"", "\"\"") + '"';
}

Status write_audit_json(Audit& audit, Output& output, const AuditSources& sources) {
  const AuditSummary& summary = audit.summary();
  Json verdicts = Json::object();
  for (const auto& [verdict, runs] : summary.verdicts) verdicts.set(events::name_of(verdict), runs);
  Json head = Json::object({{"ok", summary.ok()},
                            {"gaps", summary.gaps},
                            {"campaign", summary.campaign.empty() ? Json() : Json(summary.campaign)},
                            {"runs", summary.runs},
                            {"gated", summary.gated},
                            {"verdicts", verdicts}});
  if (summary.under_gvisor > 0) head.set("under_gvisor", summary.under_gvisor);
  if (sources.bundles > 0)
    head.set("bundles", sources.bundles).set("signatures_checked", sources.signatures_checked);
  std::string opening = head.dump();
  opening.pop_back();
  output << opening;
  TRY(write_json_list(output, "fingerprints",
                      [&](const auto& visit) { return audit.each_fingerprint(Audit::all, visit); }));
  TRY(write_json_list(output, "destinations",
                      [&](const auto& visit) { return audit.each_destination(Audit::all, visit); }));
  TRY(write_json_list(output, "groups",
                      [&](const auto& visit) { return audit.each_group(Audit::all, visit); }));
  TRY(write_json_list(output, "findings", [&](const auto& visit) { return audit.each_finding(visit); }));
  output << "}\n";
  return {};
}

Status write_audit_csv(Audit& audit, Output& output) {
  const auto write_row = [&](const std::vector<std::string>& cells) {
    std::string_view separator;
    for (const std::string& cell : cells) output << std::exchange(separator, ",") << csv_cell(cell);
    output << "\r\n";
  };
  const auto write_run = [&](const AuditedRun& run) {
    write_row({run.run, run.job, std::string(events::name_of(run.verdict)), run.reason,
               run.gated ? "yes" : "no", run.fingerprint, run.campaign, format_time(run.started),
               run.exit_code ? std::to_string(*run.exit_code) : "",
               run.metadata.is_null() ? "" : run.metadata.dump(), run.backend});
  };
  output << "run,job,verdict,reason,gated,fingerprint,campaign,started,exit_code,metadata,backend\r\n";
  for (const std::string& gap : audit.summary().gaps)
    write_row({"", "", "broken", gap, "", "", "", "", "", "", ""});
  TRY(audit.each_finding(write_run));
  return audit.each_run(true, write_run);
}

Status write_audit_text(Audit& audit, Output& output, const AuditSources& sources) {
  const AuditSummary& summary = audit.summary();
  const auto line = [&](std::string_view text) { output << printable(text) << "\n"; };
  const auto heading = [&](std::string_view text) { output << "\n" << text << "\n"; };
  const auto rest = [&](std::int64_t more, std::string_view noun) {
    if (more > 0) line(fmt::format("  and {} more, which --json lists", count_of(more, noun)));
  };
  line((summary.campaign.empty() ? "" : summary.campaign + ": ") + audit_headline(summary));
  for (const std::string& gap : summary.gaps) line("  - " + gap);
  if (sources.bundles > 0) line(sources.describe());
  line(describe_audit_span(summary));

  heading("Verdicts");
  for (const auto& [verdict, runs] : summary.verdicts | std::views::reverse)
    line(fmt::format("{:>8}  {:<12} {}", runs, events::name_of(verdict), ledger::title_of(verdict)));

  std::int64_t unlisted = summary.findings();
  if (unlisted > 0) heading("Findings, the rare first");
  TRY(audit.each_group(rows_in_text, [&](const FindingGroup& group) {
    unlisted -= group.runs;
    line(fmt::format("{:>8}  {:<12} {}", group.runs, events::name_of(group.verdict), group.reason));
    line(fmt::format("{:23}{}", "", describe_examples(group)));
  }));
  rest(unlisted, "run");

  if (summary.destinations > 0) heading("Where runs tried to go");
  TRY(audit.each_destination(rows_in_text, [&](const Destination& place) {
    line(fmt::format("{:>8}  {} ({})", place.runs, place.target, count_of(place.attempts, "attempt")));
  }));
  rest(summary.destinations - rows_in_text, "destination");

  if (summary.fingerprints > 0) heading("Fingerprints");
  TRY(audit.each_fingerprint(rows_in_text, [&](const FingerprintTally& tally) {
    line(fmt::format("{:>8}  {}  drill: {}", tally.runs, tally.fingerprint, tally.drill));
    for (const std::string& difference : tally.differences) line(fmt::format("{:10}{}", "", difference));
  }));
  rest(summary.fingerprints - rows_in_text, "fingerprint");
  return {};
}

}  // namespace cofferdam::assess
