#include "workspace/guarded_workspace.hpp"

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "workspace/collect.hpp"
#include "workspace/describe.hpp"
#include "workspace/git_layout.hpp"
#include "workspace/live.hpp"
#include "workspace/review.hpp"

namespace cofferdam::workspace {
namespace {

std::string name_a_few(std::vector<std::string> paths) {
  constexpr std::size_t most_named = 5;
  const std::string more =
      paths.size() > most_named ? fmt::format(" and {} more", paths.size() - most_named) : "";
  paths.resize(std::min(paths.size(), most_named));
  return printable(join(paths, ", ")) + more;
}

Status require_no_submounts(const std::vector<std::string>& roots) {
  const std::string mount_table = TRY(read_file("/proc/self/mountinfo"));
  for (const std::string& root : roots) {
    const std::vector<std::string> found = submounts(root, mount_table);
    if (found.empty()) continue;
    return refuse(
        "{} cannot be staged, because another file system is mounted at {}; unmount it, or use --live, "
        "which protects less",
        printable(root), name_a_few(found));
  }
  return {};
}

}  // namespace

Status GuardedWorkspace::prepare(const std::string& state, StageHeader header) {
  const std::string directory = header.roots.front();
  if (std::optional<std::string> repository = linked_git_folder(directory))
    header.roots.push_back(*repository);
  if (header.live) {
    pinned_ = TRY(plan_live(header));
  } else {
    TRY(require_no_submounts(header.roots));
    baseline_ = Baseline::of(directory);
  }
  header.started = start_of_run();
  stage_.emplace(TRY(Stage::create(state, std::move(header))));
  return {};
}

std::vector<std::string> GuardedWorkspace::look_ahead() {
  const StageHeader& header = stage_->header();
  if (header.live) return {};
  const Ownership ownership = check_ownership(header.roots.front());
  if (!ownership.complete) {
    survey_ =
        std::async(std::launch::async, [this, roots = header.roots] { return survey(roots, &cancelled_); });
  }
  if (ownership.foreign.empty()) return {};
  return {fmt::format(
      "a staged run cannot change what has another owner or group: {}; if it must, use chown or --live",
      name_a_few(ownership.foreign))};
}

Status GuardedWorkspace::conclude(const Recorder& record, const secrets::Matcher* known,
                                  std::vector<std::string>& summary) {
  if (!stage_) return {};
  Stage stage = std::move(*std::exchange(stage_, std::nullopt));
  if (!stage.header().live && stage.untouched()) {
    cancelled_ = true;
    return stage.remove();
  }
  // A survey that failed is tried again by the intake, which reports the cause.
  if (Result<Survey> found = survey_.valid() ? survey_.get() : fail("not started"))
    baseline_.survey = std::move(*found);

  Review review(std::move(stage), record);
  const StageHeader& header = review.stage().header();
  if (const Status loaded = review.load(baseline_, known); !loaded) {
    Error error = loaded.error();
    error.message += fmt::format(
        "; the run's changes are kept: `cofferdam apply {0}` tries again, and `cofferdam "
        "discard {0}` drops them",
        header.run);
    return Failure(std::move(error));
  }
  TRY(review.finish());
  for (std::string& line : describe_waiting(review.stage())) summary.push_back(std::move(line));
  for (std::string& line : review.warnings()) summary.push_back(std::move(line));
  if (const std::vector<std::string> changed = changed_guarded_files(header); !changed.empty()) {
    summary.push_back("protected paths changed during this live run; check that it was you: " +
                      name_a_few(changed));
  }
  return {};
}

}  // namespace cofferdam::workspace
