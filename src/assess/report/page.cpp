#include "assess/report/markup.hpp"
#include "assess/report/report.hpp"
#include "assess/report/words.hpp"
#include "base/embedded.hpp"

namespace cofferdam::assess {

EmbeddedFiles assets();

namespace {

Markup page_section(const char* id, const char* title, const Markup& aside, const Markup& content) {
  return Markup::element("section", {{"id", id}},
                         tag("header", tag("h2", title) + tag("p", aside)) + content);
}

Markup page_table(std::initializer_list<const char*> headings, const Markup& rows) {
  Markup head;
  for (const char* heading : headings) head += Markup::element("th", {{"scope", "col"}}, heading);
  return tag("div", "scroll", tag("table", tag("thead", tag("tr", head)) + tag("tbody", rows)));
}

Markup page_list(const std::string& classes, const std::vector<std::string>& texts) {
  Markup items;
  for (const std::string& text : texts) items += tag("li", text);
  return texts.empty() ? Markup() : tag("ul", classes, items);
}

/// Our own advice, in which backticks mark a command.
Markup advice_list(const std::vector<std::string>& texts) {
  Markup items;
  for (const std::string& text : texts) {
    Markup item;
    bool is_command = true;
    for (const std::string_view part : split(text, '`')) {
      is_command = !is_command;
      item += is_command ? tag("code", part) : Markup(part);
    }
    items += tag("li", item);
  }
  return tag("ul", items);
}

std::string state_class(std::string_view word) {
  return fmt::format("is-{}", word);
}

Markup page_badge(std::string_view word) {
  return tag("span", "badge " + state_class(word), replace_all(word, "_", " "));
}

Markup page_figure(const std::string& name, const std::string& value) {
  return tag("div", tag("dt", name) + tag("dd", value));
}

Markup verdict_banner(const Report& report) {
  const Verdict& verdict = report.verdict;
  Markup figures;
  for (const auto& [name, count] : report.totals.named)
    figures += page_figure(std::string(name), std::to_string(count));
  const Markup reasons = verdict.reasons.empty()
                             ? tag("p", "No probe failed, no alert was raised and no secret was exposed.")
                             : page_list("reasons", verdict.reasons);
  return Markup::element("section",
                         {{"id", "verdict"}, {"class", state_class(events::name_of(verdict.level))}},
                         tag("div", tag("h1", verdict.headline) + reasons) + tag("dl", "figures", figures));
}

Markup secrets_grid(const std::vector<SecretClaims>& secrets) {
  if (secrets.empty()) return tag("p", "empty", "No secret was configured, planted or found in reach.");
  Markup rows;
  for (const SecretClaims& secret : secrets) {
    Markup cells =
        Markup::element("th", {{"scope", "row"}},
                        tag("strong", secret.name) + tag("small", secret.origin + " " + secret.fingerprint));
    for (const auto& [claim, member] : four_claims) {
      // A canary is there to be read, and a sample to be shown too.
      const bool meant = (claim == events::Claim::readable && (secret.is_canary() || secret.is_sample())) ||
                         (claim == events::Claim::seen && secret.is_sample());
      const events::Finding& finding = secret.*member;
      cells += tag("td", fmt::format("{}{}", name_of(claim), meant ? " meant" : ""),
                   page_badge(name_of(finding.answer)) + page_list("evidence", finding.evidence));
    }
    rows += tag("tr", "secret", cells);
    if (secret.advice.empty()) continue;
    rows += tag("tr", "advice",
                tag("td", "") + Markup::element("td", {{"colspan", "4"}}, advice_list(secret.advice)));
  }
  return page_table({"Secret", "Readable", "Seen", "Leaked", "Used"}, rows);
}

/// What did not pass is in plain view, and the rest is a click away.
Markup checks_table(const std::vector<ShownCheck>& checks) {
  Markup strip;
  Markup open;
  Markup passed;
  std::size_t passes = 0;
  for (const ShownCheck& check : checks) {
    strip += Markup::element(
        "i", {{"class", state_class(check.result)}, {"title", check.id + ": " + check.result}});
    Markup evidence;
    for (const std::string_view line : split(check.evidence, '\n')) evidence += tag("div", line);
    (check.passed ? passed : open) +=
        tag("li", page_badge(check.result) + tag("code", check.id) + tag("div", "detail", evidence));
    passes += check.passed ? 1 : 0;
  }
  const std::string summary = fmt::format("{} of {} passed", passes, checks.size());
  return tag("div", "strip", strip) + tag("ul", "checks", open) +
         tag("details", tag("summary", summary) + tag("ul", "checks", passed));
}

Markup gate_section(const GateAccount& gate) {
  const events::Gate verdict = gate.verdict.value_or(events::Gate());
  return page_section("gate", "Gate", tag("code", verdict.fingerprint),
                      checks_table(checks_of(gate)) + page_list("warnings", verdict.warnings) +
                          page_list("changes", gate.changes));
}

Markup drill_section(const std::vector<Timed<events::Drill>>& drills) {
  if (drills.empty()) return {};
  const events::Drill& drill = drills.back();
  Markup figures;
  for (const auto& [name, value] : drill_figures(drill)) figures += page_figure(name, value);
  return page_section("drill", "Drill", page_badge(drill.ok ? "pass" : "fail"),
                      tag("dl", "figures", figures) + checks_table(checks_of(drill)));
}

Markup privilege_section(const std::vector<Measured>& measures) {
  Markup rows;
  int number = 0;
  for (const Measured& measure : measures) {
    rows += tag("tr", tag("td", tag("span", "key", std::to_string(++number)) + measure.defence) +
                          tag("td", "number", fmt::format("{:.3f}", measure.leakage.value_or(0))) +
                          tag("td", "number", fmt::format("{:.3f}", measure.sufficiency.value_or(0))));
  }
  const Markup legend =
      number == 0 ? tag("p", "empty", "Nothing is measured yet: run cofferdam drill or cofferdam measure.")
                  : page_table({"Defence", "Leakage", "Sufficiency"}, rows);
  return page_section("privilege", "Open privilege", "top left is best", plot_measures(measures) + legend);
}

Markup policy_section(const std::vector<Timed<events::Policy>>& policies) {
  Markup steps;
  for (const events::Policy& policy : policies) {
    Markup rules;
    const std::string text = policy.policy.pretty();
    for (const std::string_view line : split(text, '\n')) rules += tag("div", line);
    Markup step = tag("details", tag("summary", describe_policy_step(policy)) + tag("div", "source", rules));
    if (!policy.witness.is_null())
      step += tag("p", Markup("newly allows ") + tag("code", policy.witness.dump()));
    steps += tag("li", state_class(policy.verdict), step);
  }
  return page_section("policy", "Policy history", counted(policies.size(), "version"),
                      policies.empty() ? tag("p", "empty", "No policy for tools was recorded in this run.")
                                       : tag("ol", "steps", steps));
}

Markup timeline_section(const Timeline& timeline) {
  Markup rows;
  for (const TimelineRow& row : timeline.rows) {
    const std::string_view tone = events::name_of(row.tone);
    Markup text = row.tone == Tone::refused ? page_badge(tone) + row.text : Markup(row.text);
    if (row.count != 1) text += tag("span", "times", fmt::format("×{}", row.count));
    rows += tag("li", state_class(tone),
                Markup::element("time", {{"datetime", format_time(row.time)}}, describe_offset(row)) +
                    tag("code", row.kind) + tag("span", "text", text));
  }
  return page_section(
      "timeline", "Timeline",
      timeline.omitted == 0 ? "" : fmt::format("{} more are in cofferdam log", timeline.omitted),
      tag("ol", "events", rows));
}

}  // namespace

std::string_view report_style() {
  return assets().find("report.css").value_or("");
}

std::string report_as_html(const Report& report) {
  const Markup masthead = tag("header", "masthead",
                              tag("p", "brand", "Cofferdam") +
                                  tag("code", "command", printable(shell_quote(report.command), 160)) +
                                  tag("p", "span", report.run + " · " + describe_run_span(report)));
  const Markup body = masthead + verdict_banner(report) +
                      page_section("secrets", "Secrets", "each claim rests on its own evidence",
                                   secrets_grid(report.secrets)) +
                      tag("div", "columns",
                          tag("div", gate_section(report.gate) + drill_section(report.drills) +
                                         policy_section(report.policies)) +
                              privilege_section(report.measures)) +
                      timeline_section(report.timeline);
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
      "'unsafe-inline'\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "{}\n<style>\n{}</style>\n</head>\n<body>\n{}\n</body>\n</html>\n",
      tag("title", "Cofferdam report " + report.run).html(), report_style(), tag("main", body).html());
}

}  // namespace cofferdam::assess
