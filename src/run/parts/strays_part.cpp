// Keeps and names what a run wrote outside its workspace; see workspace/stage/strays.hpp.

#include <fcntl.h>

#include <algorithm>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "run/parts/parts.hpp"
#include "run/parts/workspace_part.hpp"
#include "workspace/git/layout.hpp"
#include "workspace/stage/history.hpp"
#include "workspace/stage/strays.hpp"

namespace cofferdam::run {
namespace {

constexpr std::size_t most_strays_named = 8;

class StraysPart final : public Part {
 public:
  StraysPart(Context& context, WorkspacePart& workspace) : context_(context), workspace_(workspace) {}

  Status plan(sandbox::Spec& spec) override {
    // Then what appears in /tmp was put beside the workspace on purpose.
    if (is_wanted() && parent_path(context_.request().directory) == "/tmp")
      spec.variables.try_emplace("TMPDIR", "/var/tmp");
    return {};
  }

  /// The sandbox's mounts come apart when it ends, so each place is opened now.
  Status begin() override {
    if (!is_wanted()) return {};
    const sandbox::Spec& spec = context_.spec();
    workspace::StrayRules rules{context_.request().directory, spec.home};
    std::vector<sandbox::Mount> places = {{sandbox::MountKind::empty, sandbox::Purpose::system, "/dev/shm"}};
    for (const sandbox::Mount& mount : spec.mounts) {
      rules.mounts.insert(mount.target);
      if (mount.kind == sandbox::MountKind::empty || mount.purpose == sandbox::Purpose::home)
        places.push_back(mount);
    }
    for (const sandbox::Mount& mount : places) {
      // One that another mount covers cannot be written either.
      Result<Fd> folder =
          open_beneath(context_.sandbox().root(), mount.target.substr(1), O_PATH | O_DIRECTORY);
      const bool is_covered = std::ranges::any_of(spec.mounts, [&](const sandbox::Mount& other) {
        return other.target == mount.target && other.source == other.target;
      });
      if (!folder || is_covered) continue;
      const bool is_kept = mount.purpose == sandbox::Purpose::home && workspace_.keeps_home();
      storage::Tree tree = TRY(storage::Tree::adopt(std::move(*folder), mount.target));
      places_.push_back({TRY(workspace::StrayPlace::watch(std::move(tree), rules, is_kept)), mount.target,
                         is_kept ? mount.source : ""});
    }
    return {};
  }

  Status finish(Ending& ending) override {
    if (places_.empty()) return {};
    const std::vector<std::string> worktrees = worktrees_named();
    Status outcome;
    std::vector<std::string> lines;
    for (Watched& watched : places_) {
      const Result<std::vector<std::string>> strays = watched.place.find(worktrees);
      if (!strays)
        outcome = Failure(strays.error().within("what the run wrote outside the workspace may be lost"));
      for (const std::string& stray : strays.value_or(std::vector<std::string>())) {
        Result<std::string> line = keep(watched, stray);
        if (!line)
          outcome = Failure(line.error().within(
              fmt::format("the run wrote {}, which could not be kept", printable(stray))));
        if (line) lines.push_back("  " + *line);
      }
    }
    places_.clear();
    if (lines.empty()) return outcome;
    if (lines.size() > most_strays_named) {
      const std::size_t more = lines.size() - most_strays_named;
      lines.resize(most_strays_named);
      lines.push_back(fmt::format("  and {} more beside them", more));
    }
    ending.summary.push_back(fmt::format(
        "the run wrote outside the workspace; that is not applied, but kept{}:",
        keep_ ? fmt::format(
                    " for {} days",
                    std::chrono::duration_cast<std::chrono::days>(workspace::time_kept_for_undo).count())
              : ""));
    ending.summary.insert(ending.summary.end(), lines.begin(), lines.end());
    return outcome;
  }

 private:
  struct Watched {
    workspace::StrayPlace place;
    std::string inside;
    std::string kept_at;  ///< For a named home.
  };

  /// A service's users cannot reach the host's files, and with no workspace the home is the place of work.
  [[nodiscard]] bool is_wanted() const {
    return workspace_.stage() != nullptr && context_.request().owner.empty();
  }

  /// The checkouts of the worktrees that the run may have added.
  [[nodiscard]] std::vector<std::string> worktrees_named() const {
    const workspace::Stage& stage = *workspace_.stage();
    const std::size_t root = stage.header().roots.size() - 1;
    const std::string top = stage.header().live ? stage.header().roots[root]
                                                : join_path(stage.folder(), workspace::Stage::upper(root));
    std::vector<std::string> checkouts;
    for (const std::string& entry : workspace::worktree_entries(root == 0 ? top + "/.git" : top)) {
      if (!exists(entry)) checkouts.push_back(parent_path(entry));
    }
    return checkouts;
  }

  Result<std::string> keep(Watched& watched, const std::string& stray) {
    std::string kept = join_path(watched.kept_at, relative_path(stray, watched.inside));
    std::string size = "in the named home";
    if (watched.kept_at.empty()) {
      if (!keep_)
        keep_.emplace(TRY(
            storage::Tree::open(TRY(workspace::make_stray_folder(context_.host().state, context_.id())))));
      size = counted(TRY(watched.place.copy(stray, *keep_)), "file");
      kept = keep_->root() + stray;
    }
    if (exists(stray) || !exists(parent_path(stray)))
      return fmt::format("{} ({}) is at {}", printable(stray), size, printable(kept));
    return fmt::format("{} ({}): `{}` puts it in place", printable(stray), size,
                       printable(shell_quote({"mv", "-nT", kept, stray})));
  }

  Context& context_;
  WorkspacePart& workspace_;
  std::vector<Watched> places_;
  std::optional<storage::Tree> keep_;
};

}  // namespace

std::unique_ptr<Part> make_strays_part(Context& context, WorkspacePart& workspace) {
  return std::make_unique<StraysPart>(context, workspace);
}

}  // namespace cofferdam::run
