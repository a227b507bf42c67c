#include "batch/attempts.hpp"

#include <thread>
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "ledger/events/workspace.hpp"
#include "ledger/store/ledger.hpp"
#include "storage/recorder.hpp"
#include "workspace/review/review.hpp"

namespace cofferdam::batch {
namespace {

/// The run of a batch that was just interrupted may still be applying its changes.
Result<std::optional<workspace::Review>> review_of_attempt(const std::string& state, const std::string& run) {
  for (const Deadline patience(std::chrono::minutes(10));; std::this_thread::sleep_for(Millis(50))) {
    Result<workspace::Stage> stage = workspace::Stage::open(state, run);
    if (stage) return workspace::Review(std::move(*stage), storage::ledger_recorder(state, run));
    if (stage.error().code == ENOENT) return std::nullopt;
    if (stage.error().fault != Fault::refused || patience.passed()) return Failure(stage.error());
  }
}

Status take_back_run(const std::string& state, const std::string& run) {
  if (std::optional<workspace::Review> review = TRY(review_of_attempt(state, run))) {
    // Changes that were never listed were never applied.
    if (review->stage().collected() || review->stage().header().live) {
      const workspace::Outcome undone = TRY(review->undo());
      if (!undone.stuck.empty())
        return refuse("{} has been edited since",
                      printable(review->stage().shown_path(review->stage().changes()[undone.stuck.front()])));
    }
  } else {
    const ledger::Ledger ledger = TRY(ledger::Ledger::open(state));
    const bool applied = TRY(ledger.last<events::WorkspaceApplied>(run)).has_value();
    return applied && !TRY(ledger.last<events::WorkspaceUndone>(run))
               ? refuse("what it replaced is no longer kept")
               : Status();
  }
  if (std::optional<workspace::Review> review = TRY(review_of_attempt(state, run))) TRY(review->discard({}));
  return {};
}

}  // namespace

std::string OpenAttempts::path_of(const Job& job) const {
  return join_path(folder_, job.safe_name());
}

Status OpenAttempts::note(const Job& job, const std::string& run) const {
  TRY(make_folders(folder_));
  return write_file(path_of(job), run, 0600, Durability::cached);
}

Status OpenAttempts::forget(const Job& job) const {
  return remove_tree(path_of(job));
}

Status OpenAttempts::take_back(const Job& job) const {
  const std::string path = path_of(job);
  if (!exists(path)) return {};
  const std::string run = TRY(read_file(path, 256));
  const bool is_id = !run.empty() && run.find_first_not_of("0123456789abcdef-") == std::string::npos;
  if (const Status taken = is_id ? take_back_run(state_, run) : refuse("its note is damaged"); !taken) {
    return refuse(
        "the changes of its interrupted run {} cannot be taken back: {}. Restore the job's folder, and "
        "remove {}",
        printable(run), taken.error().message, printable(path));
  }
  return forget(job);
}

}  // namespace cofferdam::batch
