#include "run/control/questions.hpp"

#include <pwd.h>
#include <unistd.h>

#include <map>
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "gateway/guards/pins.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/store/ledger.hpp"
#include "run/control/control.hpp"
#include "workspace/git/layout.hpp"
#include "workspace/survey/view.hpp"

namespace cofferdam::run {
namespace {

Status answer_about_tool(const Environment& host, const authority::Question& question, bool approved) {
  TRY(TRY(ledger::Ledger::open(host.state))
          .append("", events::ApprovalAnswered{question.id, approved, user_name(), encode(question)}));
  TRY(gateway::ToolPins(host.state).answer(question, approved));
  if (!approved) return {};
  // A gateway that misses this still finds the new pin at the next listing or call.
  for (const std::string& run : live_runs(host)) (void)send_control(host, run, verbs::ToolsChanged());
  return {};
}

}  // namespace

std::string user_name() {
  const passwd* entry = getpwuid(getuid());
  return fmt::format("user:{}", entry != nullptr ? entry->pw_name : std::to_string(getuid()));
}

Result<std::vector<authority::Question>> open_questions(const Environment& host) {
  std::vector<authority::Question> questions;
  for (const std::string& run : live_runs(host)) {
    // A run that has just ended has no questions.
    auto waiting = send_control(host, run, verbs::ListQuestions());
    if (!waiting) continue;
    for (authority::Question& question : *waiting) {
      question.run = run;
      questions.push_back(std::move(question));
    }
  }
  const std::vector<authority::Question> held = TRY(gateway::ToolPins(host.state).held());
  questions.insert(questions.end(), held.begin(), held.end());
  return questions;
}

Status answer_question(const Environment& host, const authority::Question& question, bool approved,
                       authority::Scope scope) {
  if (question.type == authority::Topic::tool) return answer_about_tool(host, question, approved);
  TRY(send_control(host, question.run, verbs::Approve{{question.id, approved}, user_name(), scope},
                   Millis(60'000)));
  return {};
}

Result<std::string> choose_live_run(const Environment& host, const std::optional<std::string>& prefix) {
  std::vector<std::string> runs = live_runs(host);
  std::erase_if(runs, [&](const std::string& run) {
    if (prefix) return !run.starts_with(*prefix);
    const auto status = send_control(host, run, verbs::GetStatus());
    return status && !status->parent.empty();
  });
  if (runs.size() == 1) return runs.front();
  if (runs.size() > 1)
    return bad_input("several runs are live; choose one{}: {}", prefix ? "" : " with --run",
                     join(runs, ", "));
  if (prefix)
    return bad_input("no live run has an id that starts with `{}`; it may have ended",
                     printable(*prefix, 64));
  return bad_input("no run is live; to change a later one, edit its config");
}

std::vector<std::string> live_runs_here(const Environment& host) {
  const auto repository_of = [](const std::string& checkout) {
    const std::optional<std::string> folder = workspace::git_folder_of(workspace::View(), checkout);
    return folder ? workspace::common_git_folder(workspace::View(), *folder) : "";
  };
  const std::string repository = repository_of(workspace::top_of_checkout(host.directory, host));
  std::map<std::string, std::vector<std::string>> by_workspace;
  std::vector<std::string> in_worktrees;
  for (const std::string& run : live_runs(host)) {
    // One that is suspended does not answer, and could do nothing either.
    const auto status = send_control(host, run, verbs::GetStatus(), Millis(3000));
    const std::string directory = status && status->parent.empty() ? status->others["directory"].text() : "";
    if (directory.empty()) continue;
    if (is_within(host.directory, directory)) by_workspace[directory].push_back(run);
    if (!repository.empty() && repository_of(directory) == repository) in_worktrees.push_back(run);
  }
  return by_workspace.empty() ? in_worktrees : by_workspace.rbegin()->second;
}

}  // namespace cofferdam::run
