// What the report and the audit build their pages from. assets/report.css styles it, and the console shows
// the same pages inside its own.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "assess/report/markup.hpp"

namespace cofferdam::assess {

/// `state` is a word that the style sheet has a colour for, such as "pass", "attention" or a verdict's name.
std::string state_class(std::string_view state);
/// The state as a word, unless there is a `text`.
Markup page_badge(std::string_view state, std::string_view text = "");
/// Our own words, in which backticks mark a command.
Markup page_prose(std::string_view text);
/// Nothing at all for no `texts`.
Markup page_list(const std::string& classes, const std::vector<std::string>& texts);
/// Each is a name and its value.
Markup page_figures(const std::vector<std::pair<std::string, std::string>>& figures);
/// On a narrow screen each row becomes a card, in which every cell has its heading.
Markup page_table(const std::vector<std::string>& headings, const std::vector<std::vector<Markup>>& rows);
Markup page_section(const char* id, const char* title, const Markup& aside, const Markup& content);
/// What a page says first.
Markup page_banner(std::string_view state, const std::string& headline, const Markup& reasons,
                   const Markup& figures);
/// A whole page, which has no script and loads nothing. `subject` and `span` stand beside the brand.
std::string page_document(const std::string& title, const Markup& subject, const std::string& span,
                          const Markup& sections);
/// Every style sheet in assets/.
std::string page_style();

}  // namespace cofferdam::assess
