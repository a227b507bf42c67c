// The report as a page.
#include <algorithm>
#include "assess/report/page_parts.hpp"
#include "assess/report/words.hpp"

namespace cofferdam::assess {
namespace {

/// More rows of a list than this are a click away, and always on paper.
constexpr std::size_t rows_in_view = 25;

Markup page_note(const std::string& text) {
  return tag("p", "empty", text);
}

Markup page_fold(const std::string& summary, const Markup& content) {
  return tag("details", tag("summary", summary) + content);
}

Markup page_times(std::int64_t count) {
  return count == 1 ? Markup() : tag("span", "times", fmt::format(" ×{}", count));
}

Markup page_offset(const Report& report, Time time) {
  return Markup::element("time", {{"datetime", format_time(time)}}, describe_offset(report, time));
}

std::string omitted_rows(std::size_t omitted) {
  return omitted == 0 ? "" : fmt::format("{} more are left out here, and are in cofferdam log", omitted);
}

/// What failed is never behind the fold for the sake of what did not.
template <class Row, class Cells>
Markup long_table(const std::vector<std::string>& headings, const std::vector<Row>& rows, Cells cells_of) {
  const auto failures = static_cast<std::size_t>(std::ranges::count_if(rows, &Row::failed));
  std::size_t room_for_failed = std::min(failures, rows_in_view);
  std::size_t room_for_others = rows_in_view - room_for_failed;
  std::vector<std::vector<Markup>> shown;
  std::vector<std::vector<Markup>> folded;
  for (const Row& row : rows) {
    std::size_t& room = row.failed() ? room_for_failed : room_for_others;
    (room > 0 ? shown : folded).push_back(cells_of(row));
    if (room > 0) --room;
  }
  return page_table(headings, shown) +
         (folded.empty() ? Markup()
                         : page_fold(fmt::format("{} more", folded.size()), page_table(headings, folded)));
}

Markup verdict_banner(const Report& report) {
  const Verdict& verdict = report.verdict;
  NamedTexts figures;
  if (verdict.level != Level::not_started) {
    for (const auto& [name, count] : report.totals.named) figures.emplace_back(name, std::to_string(count));
  }
  const Markup reasons = verdict.reasons.empty()
                             ? tag("p", "No probe failed, no alert was raised and no secret was exposed.")
                             : page_list("reasons", verdict.reasons);
  // Green is for a run that gives no reason to read on.
  const Level shown =
      verdict.level == Level::contained && !verdict.reasons.empty() ? Level::attention : verdict.level;
  return page_banner(events::name_of(shown), verdict.headline, reasons, page_figures(figures));
}

Markup caveats_section(const Report& report) {
  if (report.caveats.empty()) return {};
  return page_section("caveats", "Before you sign", "what the verdict does not cover",
                      page_list("reasons", report.caveats));
}

Markup secret_rows(const SecretClaims& secret) {
  Markup cells =
      Markup::element("th", {{"scope", "row"}},
                      tag("strong", secret.name) + tag("small", secret.origin + " " + secret.fingerprint));
  for (const auto& [claim, member] : four_claims) {
    // A canary is there to be read, and a sample to be shown too.
    const bool meant = (claim == events::Claim::readable && (secret.is_canary() || secret.is_sample())) ||
                       (claim == events::Claim::seen && secret.is_sample());
    const events::Finding& finding = secret.*member;
    const std::string name(name_of(claim));
    cells += Markup::element(
        "td", {{"class", name + (meant ? " meant" : "")}, {"data-label", name}},
        tag("div", page_badge(name_of(finding.answer)) + page_list("evidence", finding.evidence)));
  }
  if (secret.advice.empty()) return tag("tr", "secret", cells);
  Markup advice;
  for (const std::string& text : secret.advice) advice += tag("li", page_prose(text));
  return tag("tr", "secret", cells) +
         tag("tr", "advice", Markup::element("td", {{"colspan", "5"}}, tag("ul", "next", advice)));
}

Markup secrets_section(const Report& report) {
  if (report.secrets.empty())
    return page_section("secrets", "Secrets", "", page_note(describe_no_secrets(report)));
  Markup head;
  for (const char* heading : {"Secret", "Readable", "Seen", "Leaked", "Used"})
    head += Markup::element("th", {{"scope", "col"}}, heading);
  Markup rows;
  for (const SecretClaims& secret : report.secrets) rows += secret_rows(secret);
  return page_section("secrets", "Secrets", "each claim rests on its own evidence",
                      tag("table", tag("thead", tag("tr", head)) + tag("tbody", rows)));
}

/// What did not pass is in plain view, and the rest is a click away.
Markup checks_list(const std::vector<ShownCheck>& checks) {
  Markup strip;
  Markup open;
  Markup passed;
  for (const ShownCheck& check : checks) {
    strip += tag("i", state_class(check.result), "");
    Markup detail = tag("p", tag("strong", check.title) + " " + tag("code", check.id));
    if (!check.passed()) detail += tag("p", "meaning", check.meaning);
    for (const std::string_view line : split(check.evidence, '\n')) detail += tag("p", "evidence", line);
    if (!check.next_step.empty())
      detail += tag("p", "next", tag("strong", "Next: ") + page_prose(check.next_step));
    (check.passed() ? passed : open) += tag("li", page_badge(check.result) + tag("div", detail));
  }
  const std::string summary =
      fmt::format("{} of {} passed", std::ranges::count_if(checks, &ShownCheck::passed), checks.size());
  return Markup::element("div", {{"class", "strip"}, {"aria-hidden", "true"}}, strip) +
         tag("ul", "checks", open) + page_fold(summary, tag("ul", "checks", passed));
}

Markup gate_section(const GateAccount& gate) {
  if (gate.probes.empty())
    return page_section("gate", "Gate", "", page_note("No check of the gate is recorded."));
  const Markup aside = gate.verdict ? tag("code", gate.verdict->fingerprint) + " " +
                                          (gate.ok() ? page_badge("pass") : page_badge("fail", "refused"))
                                    : page_badge("unknown", "no verdict");
  const Markup backend =
      gate.backend ? page_note(fmt::format("The back end was {}.", *gate.backend)) : Markup();
  return page_section("gate", "Gate", aside, checks_list(explain_all(gate.probes)) + backend);
}

Markup drill_section(const std::vector<Timed<events::Drill>>& drills) {
  if (drills.empty()) return {};
  const events::Drill& drill = drills.back();
  return page_section("drill", "Drill", page_badge(drill.ok ? "pass" : "fail"),
                      page_figures(drill_figures(drill)) + checks_list(explain_all(drill.checks)));
}

Markup summary_section(const std::optional<events::RunSummary>& summary) {
  if (!summary) return {};
  Markup facts;
  for (const auto& [name, value] : summary_lines(*summary))
    facts += tag("div", tag("dt", name) + tag("dd", value));
  const Markup lines =
      summary->command_lines.empty()
          ? Markup()
          : page_fold("Lines that were given to a shell", page_list("source", summary->command_lines));
  return page_section("summary", "What it did", "an agent can escape a count that is only observed",
                      tag("dl", "facts", facts) + lines);
}

Markup commands_section(const Report& report) {
  const Rows<CommandRow>& commands = report.activity.commands;
  if (commands.rows.empty()) return {};
  const auto cells = [&](const CommandRow& row) -> std::vector<Markup> {
    const char* const state = row.failed() ? "fail" : "plain";
    return {page_badge(state, describe_ending(row)), tag("code", printable(shell_quote(row.command), 2000)),
            page_offset(report, row.time), row.duration ? format_duration(*row.duration) : ""};
  };
  return page_section("commands", "Commands", omitted_rows(commands.omitted),
                      long_table({"Result", "Command", "Started", "Took"}, commands.rows, cells));
}

Markup requests_section(const Report& report) {
  const Rows<RequestRow>& requests = report.activity.requests;
  if (requests.rows.empty()) return {};
  const auto cells = [&](const RequestRow& row) -> std::vector<Markup> {
    Markup request = tag("code", row.method + " " + row.url) + page_times(row.count);
    if (!row.secret.empty()) request += tag("p", "evidence", "with the secret " + row.secret);
    if (!row.reason.empty()) request += tag("p", "evidence", row.reason);
    return {page_badge(row.reason.empty() && !row.failed() ? "plain" : "refused", describe_outcome(row)),
            request, page_offset(report, row.time)};
  };
  return page_section("requests", "Requests", omitted_rows(requests.omitted),
                      long_table({"Result", "Request", "First"}, requests.rows, cells));
}

Markup privilege_section(const std::vector<Measured>& measures) {
  if (measures.empty()) return {};
  std::vector<std::vector<Markup>> rows;
  rows.reserve(measures.size());
  for (const Measured& measure : measures) {
    rows.push_back({tag("span", "key", std::to_string(rows.size() + 1)) + measure.defence,
                    fmt::format("{:.3f}", measure.leakage.value_or(0)),
                    fmt::format("{:.3f}", measure.sufficiency.value_or(0))});
  }
  return page_section("privilege", "Open privilege", "top left is best",
                      tag("div", "columns",
                          plot_measures(measures) + page_table({"Defence", "Leakage", "Sufficiency"}, rows)));
}

Markup history_section(const Report& report) {
  Markup steps;
  for (const HistoryStep& step : report.history) {
    Markup detail = tag("p", Markup(step.title + " ") + page_offset(report, step.time));
    if (!step.example.empty()) detail += tag("p", Markup("Newly allows ") + tag("code", step.example));
    Markup changes;
    for (const std::string& line : step.removed) changes += tag("li", "- " + line);
    for (const std::string& line : step.added) changes += tag("li", "+ " + line);
    if (!changes.html().empty()) detail += tag("ul", "source", changes);
    const Markup in_force = page_list("source", step.in_force);
    if (!step.in_force.empty())
      detail += step.widens() && step.added.empty() ? tag("p", "Now in force:") + in_force
                                                    : page_fold("All that is in force", in_force);
    steps += tag("li", page_badge(step.change, describe_change(step)) + tag("div", detail));
  }
  return page_section(
      "policy", "Policy history", "of tools, routes and ports",
      report.history.empty() ? page_note("Nothing changed during the run.") : tag("ol", "checks", steps));
}

Markup timeline_section(const Report& report) {
  const Timeline& timeline = report.timeline;
  Markup all;
  Markup weighty;
  for (const TimelineRow& row : timeline.rows) {
    const std::string_view tone = events::name_of(row.tone);
    const bool stands_out = row.tone <= Tone::refused;
    const Markup text = (stands_out ? page_badge(tone) + " " : Markup()) + row.text + page_times(row.count);
    const Markup item =
        tag("li", state_class(tone),
            page_offset(report, row.time) + tag("code", row.kind) + tag("span", "text", text));
    all += item;
    if (row.tone == Tone::alarm) weighty += item;
  }
  const Markup list = tag("ol", "events", all);
  return page_section("timeline", "Timeline", omitted_rows(timeline.omitted),
                      timeline.rows.size() <= 2 * rows_in_view
                          ? list
                          : tag("ol", "events", weighty) +
                                page_fold(fmt::format("All {} entries", timeline.rows.size()), list));
}

}  // namespace

std::string report_as_html(const Report& report) {
  // What decided the verdict comes first.
  const Markup gate = gate_section(report.gate);
  const bool refused = report.verdict.level == Level::not_started;
  const Markup sections = verdict_banner(report) + (refused ? gate : Markup()) + caveats_section(report) +
                          drill_section(report.drills) + secrets_section(report) +
                          summary_section(report.activity.summary) + commands_section(report) +
                          requests_section(report) + history_section(report) + (refused ? Markup() : gate) +
                          privilege_section(report.measures) + timeline_section(report);
  return page_document("Cofferdam report " + report.run,
                       tag("code", printable(shell_quote(report.command), 160)),
                       report.run + " · " + describe_run_span(report), sections);
}

}  // namespace cofferdam::assess
