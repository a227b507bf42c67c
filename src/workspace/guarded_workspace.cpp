#include "workspace/guarded_workspace.hpp"

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/git/layout.hpp"
#include "workspace/review/describe.hpp"
#include "workspace/review/review.hpp"
#include "workspace/stage/collect.hpp"
#include "workspace/stage/git_masks.hpp"
#include "workspace/stage/history.hpp"

namespace cofferdam::workspace {
namespace {

Status require_no_submounts(const std::vector<std::string>& roots) {
  const std::string mount_table = TRY(read_file("/proc/self/mountinfo"));
  for (const std::string& root : roots) {
    const std::vector<std::string> found = submounts(root, mount_table);
    if (found.empty()) continue;
    return refuse(
        "{} cannot be staged, because another file system is mounted at {}; unmount it, or use --live",
        printable(root), name_a_few(found));
  }
  return {};
}

}  // namespace

GuardedWorkspace::~GuardedWorkspace() {
  cancelled_ = ended_ = true;
  ending_.reset();
}

Status GuardedWorkspace::prepare(const std::string& state, StageHeader header) {
  const std::string directory = header.roots.front();
  GitReader git;
  if (std::optional<std::string> repository = linked_git_folder(git, directory))
    header.roots.push_back(*repository);
  TRY(git.status());
  header.mediated = header.live;
  if (!header.live) {
    TRY(require_no_submounts(header.roots));
    baseline_ = Baseline::of(directory);
    header.head = baseline_.head;
  }
  header.started = start_of_run();
  stage_.emplace(TRY(Stage::create(state, std::move(header))));
  return {};
}

std::vector<std::string> GuardedWorkspace::look_ahead() {
  const StageHeader& header = stage_->header();
  if (header.live) return {};
  Ownership ownership = check_ownership(header.roots.front());
  baseline_.originals = Originals::glance(header.roots.front(), header.started, std::move(ownership.files));
  is_large_ = !ownership.complete;
  if (ownership.foreign.empty()) return {};
  return {fmt::format(
      "a staged run cannot change what has another owner or group: {}; if it must, use chown or --live",
      name_a_few(ownership.foreign))};
}

void GuardedWorkspace::clear_spent() {
  clearing_ = std::async(std::launch::async | std::launch::deferred, Stage::clear_spent, stage_->state());
}

Status GuardedWorkspace::begin() {
  if (is_large_) {
    survey_ = std::async(std::launch::async,
                         [this, roots = stage_->header().roots] { return survey(roots, &cancelled_); });
  }
  await_file_clock(stage_->header().started);
  if (stage_->header().live) return {};
  const bool must_search = is_large_ || !baseline_.originals.has_every_text();
  if (!must_search && !baseline_.index) return {};
  const auto look_closer = [this, must_search, folder = stage_->folder(),
                            root = stage_->header().roots.front(),
                            started = stage_->header().started](const std::future<void>& end) {
    // Not during the start, and not at all in a run that is over before anybody could edit.
    if (end.wait_for(Millis(500)) == std::future_status::ready) return Originals();
    baseline_.save(folder);
    return must_search ? Originals::search(root, started, ended_) : Originals();
  };
  originals_ = std::async(std::launch::async, look_closer, ending_.emplace().get_future());
  return {};
}

Status GuardedWorkspace::conclude(const storage::Recorder& record, const secrets::Matcher* known,
                                  std::vector<std::string>& summary) {
  if (!stage_) return {};
  Stage stage = std::move(*std::exchange(stage_, std::nullopt));
  ended_ = true;
  ending_.reset();
  if (originals_.valid()) baseline_.originals.add(originals_.get());
  drop_untouched_masks(stage);
  if (stage.untouched() && (!stage.header().live || stage.header().masks.empty())) {
    cancelled_ = true;
    return clearing_.valid() ? stage.set_aside() : stage.remove();
  }
  // A survey that failed is tried again by the intake, which reports the cause.
  if (Result<Survey> found = survey_.valid() ? survey_.get() : fail("not started"))
    baseline_.survey = std::move(*found);

  Review review(std::move(stage), record);
  const StageHeader& header = review.stage().header();
  if (const Status loaded = review.load(baseline_, known); !loaded) {
    baseline_.save(review.stage().folder());
    Error error = loaded.error();
    error.message += fmt::format(
        "; the run's changes are kept: `cofferdam apply {0}` tries again, and `cofferdam "
        "discard {0}` drops them",
        header.run);
    return Failure(std::move(error));
  }
  const Result<Outcome> finished = review.finish();
  files_changed_ = count_files(review.stage());
  if (!finished) return Failure(finished.error());
  for (std::string& line : describe_outcome(review)) summary.push_back(std::move(line));
  return {};
}

}  // namespace cofferdam::workspace
