#include <algorithm>
#include "authority/approvals/question.hpp"
#include "base/console/console.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "run/control/questions.hpp"

namespace cofferdam::cli {
namespace {

using authority::Question;

void show_question(const Question& question) {
  std::vector<std::string> lines = authority::describe_question(question);
  const std::string place = question.run.empty() ? question.server : "run " + question.run;
  lines.front() = fmt::format("{}  {} ({})", question.id, lines.front(), printable(place));
  print_line(join(lines, "\n"));
}

/// How long a yes holds; nothing is a no.
using Yes = std::optional<authority::Scope>;

Yes prompt_for(const Question& question) {
  using enum authority::Scope;
  if (question.type != authority::Topic::request) return confirm("Approve this?") ? Yes(once) : std::nullopt;
  const bool can_save = std::ranges::count(question.scopes, always) > 0;
  const std::string typed =
      lower(trim(ask(fmt::format("Allow it [o]nce, for this [r]un, {}or [N]o?", can_save ? "[a]lways, " : ""))
                     .value_or("")));
  if (typed == "o" || typed == "once" || typed == "y" || typed == "yes") return once;
  if (typed == "r" || typed == "run") return run;
  if (typed == "a" || typed == "always") return always;
  return std::nullopt;
}

Status give_answer(const Environment& host, const Question& question, Yes yes, bool as_json) {
  TRY(run::answer_question(host, question, yes.has_value(), yes.value_or(authority::Scope::once)));
  if (as_json) print_json(Json::object({{"id", question.id}, {"approved", yes.has_value()}}));
  if (!as_json) print_line(yes ? "approved" : "denied");
  return {};
}

Result<int> go_through_questions(const std::vector<Question>& questions, const Environment& host,
                                 bool as_json) {
  if (questions.empty() && !as_json) notice("nothing is waiting for an answer");
  for (const Question& question : questions) {
    if (as_json) {
      print_json(encode(question));
      continue;
    }
    show_question(question);
    if (!can_ask()) continue;
    const Status given = give_answer(host, question, prompt_for(question), false);
    if (!given) notice(given.error().message);
  }
  if (!questions.empty() && !as_json && !can_ask())
    notice("answer with `cofferdam approve ID`, or add --deny");
  return exit_yes;
}

Result<int> approve(const Arguments& arguments, const Environment& host) {
  const std::vector<Question> questions = TRY(run::open_questions(host));
  const bool as_json = arguments.has("--json");
  const std::optional<std::string> id = arguments.get("ID");
  const auto scope = decode<authority::Scope>(arguments.get("--for").value_or("once"));
  if (!scope) return bad_input("--for takes once, run or always");
  const bool says_yes = arguments.has("--yes") || arguments.has("--for");
  if (arguments.has("--deny") && says_yes) return bad_input("give --yes or --deny, not both");
  if (!id) {
    if (arguments.has("--deny") || says_yes)
      return bad_input("name the question: `cofferdam approve` lists them");
    return go_through_questions(questions, host, as_json);
  }
  for (const Question& question : questions) {
    if (question.id != *id) continue;
    if (!as_json) show_question(question);
    const bool unprompted = says_yes || as_json || !can_ask();
    const Yes yes = arguments.has("--deny") ? std::nullopt : unprompted ? Yes(*scope) : prompt_for(question);
    TRY(give_answer(host, question, yes, as_json));
    return exit_yes;
  }
  return bad_input(
      "no question `{}` is waiting: it was answered, its time ran out, or its run has ended; `cofferdam "
      "approve` lists those that are",
      printable(*id, 64));
}

}  // namespace

Command approve_command() {
  return {
      .name = "approve",
      .summary = "Answer what waits for a yes: requests, calls, wider policies and routes, and changed tools",
      .example = "cofferdam approve 3fa85f64",
      .parameters = {{"ID", "The question to answer; without it, go through or list them all"},
                     {"--yes", "Approve without a prompt"},
                     {"--for", "Approve a held request: once, for this run, or always", "once|run|always"},
                     {"--deny", "Answer no"},
                     {"--json", "Print JSON Lines, and prompt for nothing"}},
      .action = approve};
}

}  // namespace cofferdam::cli
