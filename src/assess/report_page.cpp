#include "assess/claims.hpp"
#include "assess/report.hpp"
#include "assess/report_markup.hpp"
#include "assess/report_words.hpp"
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

Markup page_list(const std::string& classes, const Json& texts) {
  Markup items;
  for (const Json& text : texts.items()) items += tag("li", text.text());
  return texts.items().empty() ? Markup() : tag("ul", classes, items);
}

/// Our own advice, in which backticks mark a command.
Markup advice_list(const Json& texts) {
  Markup items;
  for (const Json& text : texts.items()) {
    Markup item;
    bool is_command = true;
    for (const std::string_view part : split(text.text(), '`')) {
      is_command = !is_command;
      item += is_command ? tag("code", part) : Markup(part);
    }
    items += tag("li", item);
  }
  return tag("ul", items);
}

Markup page_badge(const std::string& word) {
  return tag("span", "badge is-" + word, replace_all(word, "_", " "));
}

Markup page_figure(const std::string& name, const std::string& value) {
  return tag("div", tag("dt", name) + tag("dd", value));
}

Markup verdict_banner(const Json& report) {
  const Json& verdict = report["verdict"];
  Markup figures;
  for (const auto& [name, count] : report["totals"].members()) figures += page_figure(name, count.dump());
  const Markup reasons = verdict["reasons"].items().empty()
                             ? tag("p", "No probe failed, no alert was raised and no secret was exposed.")
                             : page_list("reasons", verdict["reasons"]);
  return Markup::element(
      "section", {{"id", "verdict"}, {"class", "is-" + verdict["level"].text()}},
      tag("div", tag("h1", verdict["headline"].text()) + reasons) + tag("dl", "figures", figures));
}

Markup secrets_grid(const Json& secrets) {
  if (secrets.items().empty())
    return tag("p", "empty", "No secret was configured, planted or found in reach.");
  Markup rows;
  for (const Json& secret : secrets.items()) {
    Markup cells =
        Markup::element("th", {{"scope", "row"}},
                        tag("strong", secret["name"].text()) +
                            tag("small", secret["origin"].text() + " " + secret["fingerprint"].text()));
    for (const auto& [claim, member] : four_claims) {
      // A canary is there to be read.
      const bool meant = claim == "readable" && secret["origin"].text() == "canary";
      cells += tag("td", fmt::format("{}{}", claim, meant ? " meant" : ""),
                   page_badge(secret[claim].text()) + page_list("evidence", secret["evidence"][claim]));
    }
    rows += tag("tr", "secret", cells);
    if (secret["advice"].items().empty()) continue;
    rows += tag("tr", "advice",
                tag("td", "") + Markup::element("td", {{"colspan", "4"}}, advice_list(secret["advice"])));
  }
  return page_table({"Secret", "Readable", "Seen", "Leaked", "Used"}, rows);
}

/// What did not pass is in plain view, and the rest is a click away.
Markup checks_table(const Json& checks) {
  Markup strip;
  Markup open;
  Markup passed;
  std::size_t passes = 0;
  for (const Json& check : checks.items()) {
    const std::string result = check_result(check);
    strip += Markup::element("i", {{"class", "is-" + result}, {"title", check["id"].text() + ": " + result}});
    Markup evidence;
    for (const std::string_view line : split(check["evidence"].text(), '\n')) evidence += tag("div", line);
    (result == "pass" ? passed : open) +=
        tag("li", page_badge(result) + tag("code", check["id"].text()) + tag("div", "detail", evidence));
    passes += result == "pass" ? 1 : 0;
  }
  const std::string summary = fmt::format("{} of {} passed", passes, checks.items().size());
  return tag("div", "strip", strip) + tag("ul", "checks", open) +
         tag("details", tag("summary", summary) + tag("ul", "checks", passed));
}

Markup gate_section(const Json& gate) {
  return page_section("gate", "Gate", tag("code", gate["fingerprint"].text()),
                      checks_table(gate["probes"]) + page_list("warnings", gate["warnings"]) +
                          page_list("changes", gate["changes"]));
}

Markup drill_section(const Json& drills) {
  if (drills.items().empty()) return {};
  const Json& drill = drills.items().back();
  Markup figures;
  for (const auto& [name, value] : drill_figures(drill)) figures += page_figure(name, value);
  return page_section("drill", "Drill", page_badge(check_result(drill)),
                      tag("dl", "figures", figures) +
                          (drill["checks"].is_array() ? checks_table(drill["checks"]) : Markup()));
}

Markup privilege_section(const Json& measures) {
  Markup rows;
  int number = 0;
  for (const Json& measure : measures.items()) {
    rows += tag("tr", tag("td", tag("span", "key", std::to_string(++number)) + describe_defence(measure)) +
                          tag("td", "number", fmt::format("{:.3f}", measure["leakage"].to_double())) +
                          tag("td", "number", fmt::format("{:.3f}", measure["sufficiency"].to_double())));
  }
  const Markup legend =
      number == 0 ? tag("p", "empty", "Nothing is measured yet: run cofferdam drill or cofferdam measure.")
                  : page_table({"Defence", "Leakage", "Sufficiency"}, rows);
  return page_section("privilege", "Open privilege", "top left is best", plot_measures(measures) + legend);
}

Markup policy_section(const Json& policies) {
  Markup steps;
  for (const Json& policy : policies.items()) {
    Markup rules;
    const std::string text = policy["policy"].pretty();
    for (const std::string_view line : split(text, '\n')) rules += tag("div", line);
    Markup step = tag("details", tag("summary", describe_policy_step(policy)) + tag("div", "source", rules));
    if (!policy["witness"].is_null())
      step += tag("p", Markup("newly allows ") + tag("code", policy["witness"].dump()));
    steps += tag("li", "is-" + policy["verdict"].text(), step);
  }
  return page_section("policy", "Policy history", counted(policies.items().size(), "version"),
                      policies.items().empty()
                          ? tag("p", "empty", "No policy for tools was recorded in this run.")
                          : tag("ol", "steps", steps));
}

Markup timeline_section(const Json& timeline) {
  Markup rows;
  for (const Json& row : timeline["rows"].items()) {
    const std::string& tone = row["tone"].text();
    Markup text = tone == "refused" ? page_badge(tone) + row["text"].text() : Markup(row["text"].text());
    if (row["count"] != Json(1)) text += tag("span", "times", "×" + row["count"].dump());
    rows += tag("li", "is-" + tone,
                Markup::element("time", {{"datetime", row["time"].text()}}, describe_offset(row)) +
                    tag("code", row["kind"].text()) + tag("span", "text", text));
  }
  const bool whole = timeline["omitted"] == Json(0);
  return page_section("timeline", "Timeline",
                      whole ? "" : timeline["omitted"].dump() + " more are in cofferdam log",
                      tag("ol", "events", rows));
}

}  // namespace

std::string_view report_style() {
  return assets().find("report.css").value_or("");
}

std::string report_as_html(const Json& report) {
  const Markup masthead =
      tag("header", "masthead",
          tag("p", "brand", "Cofferdam") +
              tag("code", "command", printable(shell_quote(report["command"].texts()), 160)) +
              tag("p", "span", report["run"].text() + " · " + describe_run_span(report)));
  const Markup body = masthead + verdict_banner(report) +
                      page_section("secrets", "Secrets", "each claim rests on its own evidence",
                                   secrets_grid(report["secrets"])) +
                      tag("div", "columns",
                          tag("div", gate_section(report["gate"]) + drill_section(report["drills"]) +
                                         policy_section(report["policies"])) +
                              privilege_section(report["measures"])) +
                      timeline_section(report["timeline"]);
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
      "'unsafe-inline'\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "{}\n<style>\n{}</style>\n</head>\n<body>\n{}\n</body>\n</html>\n",
      tag("title", "Cofferdam report " + report["run"].text()).html(), report_style(),
      tag("main", body).html());
}

}  // namespace cofferdam::assess
