// Keeps git from taking what the run cannot see for deleted. It plans last, when all that is hidden is known.

#include "base/text/path.hpp"
#include "run/machine/git_settings.hpp"
#include "run/parts/parts.hpp"
#include "run/parts/workspace_part.hpp"
#include "sandbox/plan/mount_plan.hpp"
#include "workspace/git/layout.hpp"
#include "workspace/stage/git_masks.hpp"

namespace cofferdam::run {
namespace {

class UnseenPart final : public Part {
 public:
  UnseenPart(Context& context, WorkspacePart& workspace) : context_(context), workspace_(workspace) {}

  Status plan(sandbox::Spec& spec) override {
    workspace::Stage* const stage = workspace_.stage();
    if (stage == nullptr || context_.request().intent != Intent::run) return {};
    stand_in_for_worktrees(spec, stage->header());
    std::vector<std::string> hidden;
    for (const sandbox::Mount& mount : spec.mounts) {
      if (mount.kind == sandbox::MountKind::hidden) hidden.push_back(mount.target);
    }
    hidden = TRY(workspace::mask_hidden_paths(*stage, hidden));
    // A live run's mediator adds to the lists.
    if (!hidden.empty() || stage->header().live) ignore_hidden_paths(spec, hidden);
    return {};
  }

 private:
  /// Git prunes a worktree whose `.git` file is absent, and refuses to work in one whose file leads nowhere.
  static void stand_in_for_worktrees(sandbox::Spec& spec, const workspace::StageHeader& header) {
    const workspace::View host;
    const std::optional<std::string> git_folder = workspace::git_folder_of(host, header.roots.front());
    if (!git_folder) return;
    const std::string common = workspace::common_git_folder(host, *git_folder);
    if (!is_within(common, header.roots.back()) && !is_within(common, header.roots.front())) return;
    for (const std::string& entry : workspace::worktree_entries(common)) {
      const sandbox::Mount* holder = sandbox::mount_showing(spec.mounts, entry);
      const bool is_ours = holder == nullptr ? !is_within(entry, "/dev") && !is_within(entry, "/proc")
                                             : holder->kind == sandbox::MountKind::empty ||
                                                   holder->purpose == sandbox::Purpose::home;
      if (!is_ours || host.type(entry) != storage::NodeType::file) continue;
      spec.files.push_back({entry, "gitdir: /this worktree is outside the sandbox\n", 0444, true});
      // Nothing reviews a live run's removals.
      const std::optional<std::string> folder = workspace::git_folder_of(host, parent_path(entry));
      if (!header.live || !folder || !is_within(*folder, common)) continue;
      for (const char* name : {"HEAD", "gitdir", "index"})
        spec.mounts.push_back(
            {sandbox::MountKind::guarded, sandbox::Purpose::workspace, join_path(*folder, name)});
    }
  }

  Context& context_;
  WorkspacePart& workspace_;
};

}  // namespace

std::unique_ptr<Part> make_unseen_part(Context& context, WorkspacePart& workspace) {
  return std::make_unique<UnseenPart>(context, workspace);
}

}  // namespace cofferdam::run
