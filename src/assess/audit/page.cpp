// The audit as one page.
#include <algorithm>
#include <ranges>
#include "assess/audit/forms.hpp"
#include "assess/report/markup.hpp"
#include "assess/report/page_parts.hpp"
#include "base/text/text.hpp"

namespace cofferdam::assess {

namespace {

constexpr std::int64_t rows_on_page = 50;
constexpr std::int64_t spans_in_plot = 60;

using AuditRows = std::vector<std::vector<Markup>>;

std::string tone_of_verdict(ledger::Verdict verdict) {
  return state_class(events::name_of(verdict));
}

/// One run among many thousands must still show.
Markup share_bar(std::int64_t part, std::int64_t whole, const std::string& tone) {
  const double share =
      100.0 * static_cast<double>(part) / static_cast<double>(std::max<std::int64_t>(whole, 1));
  return Markup::element(
      "svg",
      {{"class", "share " + tone},
       {"viewBox", "0 0 100 1"},
       {"preserveAspectRatio", "none"},
       {"aria-hidden", "true"}},
      Markup::element("rect", {{"width", fmt::format("{:.2f}", std::max(share, 0.8))}, {"height", "1"}}));
}

/// Nothing for no rows.
Markup audit_table(const char* id, const char* title, const std::vector<std::string>& headings,
                   const AuditRows& rows, std::int64_t unlisted = 0, std::string_view noun = "") {
  if (rows.empty()) return {};
  const std::string rest = unlisted > 0 ? fmt::format("and {} more, which the JSON lists",
                                                      counted(static_cast<std::size_t>(unlisted), noun))
                                        : "";
  return page_section(id, title, rest, page_table(headings, rows));
}

/// Stacked columns, with the gravest on top and never too thin to see.
Markup plot_starts(const std::vector<std::map<ledger::Verdict, std::int64_t>>& spans,
                   const AuditSummary& summary) {
  constexpr double height = 150;
  constexpr double top = 30;
  constexpr std::size_t column = 16;
  std::int64_t most = 1;
  for (const auto& span : spans) {
    std::int64_t runs = 0;
    for (const auto& [verdict, count] : span) runs += count;
    most = std::max(most, runs);
  }
  const std::size_t width = spans.size() * column;
  Markup plot;
  for (std::size_t index = 0; index < spans.size(); ++index) {
    double y = top + height;
    for (const auto& [verdict, count] : spans[index]) {
      const double size = std::max(3.0, height * static_cast<double>(count) / static_cast<double>(most));
      y -= size;
      plot += Markup::element("rect",
                              {{"class", tone_of_verdict(verdict)},
                               {"x", std::to_string(index * column)},
                               {"y", fmt::format("{:.1f}", y)},
                               {"width", std::to_string(column - 2)},
                               {"height", fmt::format("{:.1f}", size)}},
                              tag("title", fmt::format("{} {}", count, events::name_of(verdict))));
    }
  }
  return page_section("starts", "Runs by their start",
                      fmt::format("{} to {}; the tallest column is {}", format_time(summary.first),
                                  format_time(summary.last), counted(static_cast<std::size_t>(most), "run")),
                      Markup::element("svg",
                                      {{"class", "starts"},
                                       {"viewBox", fmt::format("0 0 {} {}", width, top + height)},
                                       {"role", "img"},
                                       {"aria-label", "Runs of each verdict over time"}},
                                      plot));
}

Markup describe_fingerprint(const FingerprintTally& tally) {
  Markup components;
  for (const events::Component& component : tally.components)
    components += tag("li", tag("code", component.name + ": " + component.value));
  Markup differences;
  for (const std::string& difference : tally.differences) differences += tag("li", difference);
  return tag("details", tag("summary", tag("code", tally.fingerprint)) + tag("ul", components)) +
         tag("ul", differences);
}

Markup audit_banner(const AuditSummary& summary, const AuditSources& sources) {
  std::vector<std::string> reasons = summary.gaps;
  if (sources.bundles > 0) reasons.push_back(sources.describe());
  const ledger::Verdict gravest =
      summary.gaps.empty() && summary.runs > 0 ? summary.verdicts.rbegin()->first : ledger::Verdict::broken;
  return page_banner(events::name_of(gravest), audit_headline(summary), page_list("reasons", reasons),
                     page_figures({{"runs", std::to_string(summary.runs)},
                                   {"gated", std::to_string(summary.gated)},
                                   {"findings", std::to_string(summary.findings())},
                                   {"fingerprints", std::to_string(summary.fingerprints)}}));
}

}  // namespace

Status write_audit_page(Audit& audit, Output& output, const AuditSources& sources) {
  const AuditSummary& summary = audit.summary();
  Markup body = audit_banner(summary, sources);

  AuditRows rows;
  std::int64_t unlisted = summary.findings();
  TRY(audit.each_group(rows_on_page, [&](const FindingGroup& group) {
    unlisted -= group.runs;
    rows.push_back({std::to_string(group.runs), page_badge(events::name_of(group.verdict)), group.reason,
                    describe_examples(group)});
  }));
  body += audit_table("findings", "Findings, the rare first", {"Runs", "Verdict", "What happened", "Jobs"},
                      std::exchange(rows, {}), unlisted, "run");

  for (const auto& [verdict, runs] : summary.verdicts | std::views::reverse)
    rows.push_back({std::to_string(runs), page_badge(events::name_of(verdict)), ledger::title_of(verdict),
                    share_bar(runs, summary.runs, tone_of_verdict(verdict))});
  body +=
      audit_table("verdicts", "Verdicts", {"Runs", "Verdict", "Meaning", "Share"}, std::exchange(rows, {}));
  if (summary.runs > 0) body += plot_starts(TRY(audit.starts_over_time(spans_in_plot)), summary);

  TRY(audit.each_destination(rows_on_page, [&](const Destination& place) {
    rows.push_back({std::to_string(place.runs), tag("code", place.target), std::to_string(place.attempts),
                    share_bar(place.runs, summary.runs, tone_of_verdict(ledger::Verdict::attempted))});
  }));
  body += audit_table("destinations", "Where runs tried to go", {"Runs", "Destination", "Attempts", "Share"},
                      std::exchange(rows, {}), summary.destinations - rows_on_page, "destination");

  TRY(audit.each_fingerprint(rows_on_page, [&](const FingerprintTally& tally) {
    rows.push_back({std::to_string(tally.runs), tally.drill, describe_fingerprint(tally)});
  }));
  body += audit_table("fingerprints", "Fingerprints",
                      {"Runs", "Drill", "Fingerprint, and how it differs from the commonest"}, rows,
                      summary.fingerprints - rows_on_page, "fingerprint");

  const std::string title = summary.campaign.empty() ? "Audit of all runs" : "Audit of " + summary.campaign;
  output << page_document(title, title, describe_audit_span(summary), body);
  return {};
}

}  // namespace cofferdam::assess
