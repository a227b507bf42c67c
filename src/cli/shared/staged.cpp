#include "cli/shared/staged.hpp"

#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "ledger/store/ledger.hpp"
#include "workspace/review/describe.hpp"
#include "workspace/stage/history.hpp"

namespace cofferdam::cli {
namespace {

/// The first word is a run if it could start an id and is no file, and otherwise the first path.
bool could_name_a_run(const std::string& word) {
  return word.starts_with("2") && word.find_first_not_of("0123456789abcdef-") == std::string::npos &&
         !exists(word);
}

/// Refuses a run of another folder, and names one that the user may not have in mind.
Status check_unnamed_run(const workspace::StageHeader& header, const Environment& host) {
  const std::string folder = printable(header.roots.front());
  if (!workspace::belongs_to_folder(header, host.directory)) {
    return refuse("no run of this folder has changes; to act on run {} in {}, give its id or go there",
                  header.run, folder);
  }
  Result<ledger::Ledger> runs = ledger::Ledger::open(host.state);
  if (!runs || runs->find_run("").value_or("") != header.run) {
    notice(fmt::format("chose run {} in {}, which is not the latest run", header.run, folder));
  }
  return {};
}

}  // namespace

std::vector<Parameter> staged_parameters(bool takes_paths) {
  std::vector<Parameter> parameters = {
      {"RUN", "a run's id or its start; by default the latest in this folder"}};
  if (takes_paths) parameters.push_back({"PATH", "only the changes at or below these paths", "", Arity::any});
  parameters.push_back({"--json", "a line of JSON for each change"});
  return parameters;
}

std::pair<std::string, std::vector<std::string>> run_and_paths(const Arguments& arguments,
                                                               const Environment& host) {
  std::string given = arguments.get("RUN").value_or("");
  std::vector<std::string> paths = arguments.all("PATH");
  if (!given.empty() && !could_name_a_run(given)) paths.insert(paths.begin(), std::exchange(given, {}));
  for (std::string& path : paths) path = host.resolve(path, host.directory);

  return {std::move(given), std::move(paths)};
}

Result<std::optional<ChosenChanges>> choose_changes(const Arguments& arguments, const Environment& host,
                                                    const std::vector<workspace::Shelf>& shelves,
                                                    StageUse use) {
  auto [given, paths] = run_and_paths(arguments, host);
  const std::vector<workspace::StageHeader> interrupted = workspace::interrupted_stages({host.state});
  const std::optional<std::string> run =
      TRY(workspace::choose_stage(host.state, given, host.directory, shelves));
  for (const workspace::StageHeader& header : interrupted) {
    if (header.run != run) notice(workspace::describe_interrupted(header));
  }
  if (run) {
    workspace::Stage stage = TRY(workspace::Stage::open(host.state, *run));
    if (given.empty() && use == StageUse::undo) TRY(workspace::require_no_later_run(stage, host.directory));
    if (given.empty() && use != StageUse::show) TRY(check_unnamed_run(stage.header(), host));
    return ChosenChanges{{std::move(stage), storage::ledger_recorder(host.state, *run)}, std::move(paths)};
  }
  if (!paths.empty()) {
    return bad_input("`{}` is neither a run nor a path with changes",
                     printable(arguments.get("RUN").value_or("")));
  }
  if (!given.empty()) TRY(TRY(ledger::Ledger::open(host.state)).find_run(given));
  return std::nullopt;
}

int print_outcome(const Arguments& arguments, const workspace::Review& review,
                  const workspace::Outcome& outcome, std::string_view done) {
  const workspace::Stage& stage = review.stage();
  if (arguments.has("--json")) {
    for (const std::size_t index : outcome.done) print_json(workspace::change_as_json(stage, index));
    for (const std::size_t index : outcome.stuck) print_json(workspace::change_as_json(stage, index));
  } else {
    const std::string count =
        outcome.unlisted.empty() ? counted(outcome.done.size(), "change") : "every change";
    print_line(fmt::format("{} {} of run {} in {}", done, count, stage.header().run,
                           printable(stage.header().roots.front())));
  }
  if (!outcome.unlisted.empty()) notice("they could not be listed: " + outcome.unlisted);
  bool commits_stay = false;
  for (const std::size_t index : outcome.stuck) {
    if (stage.changes()[index].is_unapplied()) continue;
    notice("left as it is: " + workspace::change_as_line(stage, index));
    commits_stay = commits_stay || stage.changes()[index].is_bound();
  }
  if (commits_stay)
    notice("the run's commits stay whole; use `git revert`, or take back what you did since and undo again");
  for (const std::string& line : workspace::describe_waiting(stage)) notice(line);
  for (const std::string& line : review.warnings()) notice(line);
  return outcome.stuck.empty() ? exit_yes : exit_no;
}

}  // namespace cofferdam::cli
