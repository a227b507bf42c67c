#include "assess/report/page_parts.hpp"

#include "base/embedded.hpp"
#include "base/text/text.hpp"

namespace cofferdam::assess {

EmbeddedFiles assets();

std::string state_class(std::string_view state) {
  return fmt::format("is-{}", state);
}

Markup page_badge(std::string_view state, std::string_view text) {
  return tag("span", "badge " + state_class(state),
             text.empty() ? replace_all(state, "_", " ") : std::string(text));
}

Markup page_prose(std::string_view text) {
  Markup prose;
  bool is_command = true;
  for (const std::string_view part : split(text, '`')) {
    is_command = !is_command;
    prose += is_command ? tag("code", part) : Markup(part);
  }
  return prose;
}

Markup page_list(const std::string& classes, const std::vector<std::string>& texts) {
  Markup items;
  for (const std::string& text : texts) items += tag("li", text);
  return texts.empty() ? Markup() : tag("ul", classes, items);
}

Markup page_figures(const std::vector<std::pair<std::string, std::string>>& figures) {
  Markup items;
  for (const auto& [name, value] : figures) items += tag("div", tag("dt", name) + tag("dd", value));
  return figures.empty() ? Markup() : tag("dl", "figures", items);
}

Markup page_table(const std::vector<std::string>& headings, const std::vector<std::vector<Markup>>& rows) {
  Markup head;
  for (const std::string& heading : headings) head += Markup::element("th", {{"scope", "col"}}, heading);
  Markup body;
  for (const std::vector<Markup>& row : rows) {
    Markup cells;
    for (std::size_t index = 0; index < row.size(); ++index)
      cells += Markup::element("td", {{"data-label", headings.at(index)}}, tag("div", row[index]));
    body += tag("tr", cells);
  }
  return tag("table", tag("thead", tag("tr", head)) + tag("tbody", body));
}

Markup page_section(const char* id, const char* title, const Markup& aside, const Markup& content) {
  return Markup::element("section", {{"id", id}},
                         tag("header", tag("h2", title) + tag("p", aside)) + content);
}

Markup page_banner(std::string_view state, const std::string& headline, const Markup& reasons,
                   const Markup& figures) {
  return Markup::element("section", {{"id", "verdict"}, {"class", "banner " + state_class(state)}},
                         tag("div", tag("h1", "headline", headline) + reasons) + figures);
}

std::string page_document(const std::string& title, const Markup& subject, const std::string& span,
                          const Markup& sections) {
  const Markup masthead =
      tag("header", "masthead",
          tag("p", "brand", "Cofferdam") + tag("p", "command", subject) + tag("p", "span", span));
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
      "'unsafe-inline'\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "{}\n<style>\n{}</style>\n</head>\n<body>\n{}\n</body>\n</html>\n",
      tag("title", title).html(), page_style(), (masthead + tag("main", sections)).html());
}

std::string page_style() {
  std::string style;
  for (const char* name : {"report.css", "audit.css"}) style += assets().find(name).value_or("");
  return style;
}

}  // namespace cofferdam::assess
