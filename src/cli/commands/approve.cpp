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

Status give_answer(const Environment& host, const Question& question, bool approved, bool as_json) {
  TRY(run::answer_question(host, question, approved));
  if (as_json) print_json(Json::object({{"id", question.id}, {"approved", approved}}));
  if (!as_json) print_line(approved ? "approved" : "denied");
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
    const Status given = give_answer(host, question, confirm("Approve this?"), false);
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
  if (arguments.has("--deny") && arguments.has("--yes")) return bad_input("give --yes or --deny, not both");
  if (!id) {
    if (arguments.has("--deny") || arguments.has("--yes"))
      return bad_input("name the question: `cofferdam approve` lists them");
    return go_through_questions(questions, host, as_json);
  }
  for (const Question& question : questions) {
    if (question.id != *id) continue;
    if (!as_json) show_question(question);
    const bool unprompted = arguments.has("--yes") || as_json || !can_ask();
    TRY(give_answer(host, question, !arguments.has("--deny") && (unprompted || confirm("Approve this?")),
                    as_json));
    return exit_yes;
  }
  return bad_input("no question `{}` is waiting; `cofferdam approve` lists those that are",
                   printable(*id, 64));
}

}  // namespace

Command approve_command() {
  return {.name = "approve",
          .summary = "Answer what waits for a yes: calls, wider policies and routes, and changed tools",
          .example = "cofferdam approve 3fa85f64",
          .parameters = {{"ID", "The question to answer; without it, go through or list them all"},
                         {"--yes", "Approve without a prompt"},
                         {"--deny", "Answer no"},
                         {"--json", "Print JSON Lines, and prompt for nothing"}},
          .action = approve};
}

}  // namespace cofferdam::cli
