#include "run/parts/workspace_part.hpp"

#include <algorithm>
#include <iterator>
#include <mutex>

#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/sections/secrets_section.hpp"
#include "config/sections/tools_section.hpp"
#include "config/sections/workspace_section.hpp"
#include "image/kept.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/workspace.hpp"
#include "run/control/control.hpp"
#include "run/machine/git_settings.hpp"
#include "run/machine/kept_home_files.hpp"
#include "run/parts/image_part.hpp"
#include "run/parts/parts.hpp"
#include "run/parts/secrets_part.hpp"
#include "sandbox/protocol/calls.hpp"
#include "snapshot/home.hpp"
#include "storage/patterns.hpp"
#include "workspace/guarded_workspace.hpp"
#include "workspace/live/mediator.hpp"
#include "workspace/protect/outer_pattern.hpp"
#include "workspace/review/describe.hpp"
#include "workspace/review/review.hpp"
#include "workspace/stage/labels.hpp"

namespace cofferdam::run {
namespace {

class WorkspaceKeeper final : public WorkspacePart {
 public:
  WorkspaceKeeper(Context& context, SecretsPart& secrets, ImagePart& image)
      : context_(context), secrets_(secrets), image_(image) {}

  workspace::Stage* stage() override { return has_stage_ ? &workspace_.stage() : nullptr; }
  [[nodiscard]] bool keeps_home() const override { return keeps_home_; }

  Status plan(sandbox::Spec& spec) override {
    // A tool server's sandbox leaves this to the run that it serves.
    if (request().parent.empty()) TRY(offer_to_finish());
    if (!request().directory.empty() && !options().trusted) add_source("workspace");
    TRY(plan_home(spec));
    if (!request().directory.empty()) TRY(plan_workspace(spec));
    // With no workspace of the user's, an image keeps its own settings for git. Its home is part of its root.
    if (!spec.image || has_stage_) TRY(add_git_settings(spec, context_, warnings_));
    if (spec.image) return {};
    if (home_) TRY(furnish_kept_home(home_->path(), spec, context_, warnings_));
    if (!home_ || options().memory.mode == memory::MemoryMode::off) return {};
    memory::HomeWatch watch =
        TRY(memory::HomeWatch::start(home_->path(), options().memory, spec.home, request().directory));
    watch.run = context_.id();
    watch.taint = taint_;
    return home_->watch(std::move(watch));
  }

  Status attach() override {
    if (!has_stage_) return {};
    for (std::string& warning : workspace_.look_ahead()) warnings_.push_back(std::move(warning));
    if (!workspace_.stage().header().live) return {};
    mediator_ =
        TRY(workspace::Mediator::start(workspace_.stage(), context_.spec(), ignore_lists(context_.spec()),
                                       {.tell = [this](const std::string& text) { context_.tell(text); },
                                        .lost = [this](Error error) { context_.stop(std::move(error)); }}));
    return {};
  }

  Status prepare() override {
    if (has_stage_) workspace_.clear_spent();
    return {};
  }

  Status probe(gate::Report& report) override {
    report.warnings.insert(report.warnings.end(), warnings_.begin(), warnings_.end());
    if (!request().start.empty()) report.remarks.push_back("workspace " + printable(request().directory));
    if (!mediator_) return {};
    report.remarks.emplace_back("live workspace");
    // Before any other part's probe, which may write. `host.files` shows that the mount itself refuses
    // writes.
    return mediator_->serve(TRY(context_.sandbox().take_mediation()));
  }

  Status begin() override {
    if (has_stage_) TRY(workspace_.begin());
    if (home_) {
      for (const std::string& source : TRY(home_->shared_taint())) add_source(source);
    }
    for (const std::string& source : taint_) context_.record_later(events::Taint{source});
    return {};
  }

  void observe(const ledger::Event& event) override {
    const auto taint = event.as<events::Taint>();
    if (!taint) return;
    const Status kept = keep_taint(taint->source);
    if (!kept) context_.stop(kept.error().within("cannot label what this run writes to memory"));
  }

  void control(ControlRequest& request) override {
    request.on<verbs::ShareTaint>([this](const verbs::ShareTaint& given) -> Result<verbs::Nothing> {
      TRY(context_.record(events::Taint{given.source}));
      return std::nullopt;
    });
  }

  Status finish(Ending& ending) override {
    {
      const std::scoped_lock lock(mutex_);
      finished_ = true;
    }
    mediator_.reset();
    // The parts that read the sandbox's files have finished.
    if (ending.started) context_.sandbox().drop_mounts();
    const storage::Recorder record = [this](events::Entry entry) {
      return context_.record(std::move(entry));
    };
    const auto known = ending.started ? secrets_.matcher() : nullptr;
    const Status concluded = workspace_.conclude(record, known.get(), ending.summary);
    ending.files_changed = workspace_.files_changed().all;
    ending.files_held = workspace_.files_changed().held;
    if (home_) {
      const memory::HomeOutcome outcome = TRY(std::exchange(home_, std::nullopt)->close(record, known.get()));
      summarise_home(outcome, ending.summary);
    }
    return concluded;
  }

 private:
  [[nodiscard]] const Request& request() const { return context_.request(); }
  [[nodiscard]] const config::WorkspaceSection& options() const { return *context_.config().workspace; }
  [[nodiscard]] storage::Account account() const { return {context_.host().state, request().owner}; }

  Status offer_to_finish() {
    for (const workspace::StageHeader& header : workspace::interrupted_stages(account())) {
      const std::string question = fmt::format("Run {} in {} was interrupted. Finish it now?", header.run,
                                               printable(header.roots.front()));
      if (!request().interactive || !confirm(question, true)) {
        warnings_.push_back(workspace::describe_interrupted(header));
        continue;
      }
      const std::string& state = context_.host().state;
      workspace::Review review(TRY(workspace::Stage::open(state, header.run)),
                               storage::ledger_recorder(state, header.run));
      TRY(review.finish());
      for (const std::string& line : workspace::describe_outcome(review)) notice(line);
    }
    return {};
  }

  [[nodiscard]] Result<std::optional<storage::SandboxName>> choose_name() const {
    if (!request().name.empty()) return TRY(storage::SandboxName::parse(request().name));
    // The config's name is for the user's own runs, and --from alone must not replace that home.
    const bool is_plain = request().snapshot.empty() && request().parent.empty() && request().owner.empty() &&
                          !request().directory.empty();
    return is_plain ? options().name : std::nullopt;
  }

  Status plan_home(sandbox::Spec& spec) {
    using snapshot::KeptHome;
    const std::optional<storage::SandboxName> name = TRY(choose_name());
    const snapshot::Snapshots snapshots(account(), options().snapshots);
    std::optional<snapshot::Snapshot> snapshot;
    if (!request().snapshot.empty()) snapshot = TRY(snapshots.find(request().snapshot));
    if (name) {
      const bool shares =
          request().is_users_own() && request().intent == Intent::run && !snapshot && !spec.image;
      Result<KeptHome> home = shares ? KeptHome::share(account(), *name, context_.id())
                                     : KeptHome::open(account(), *name, KeptHome::IfMissing::create);
      // The gate alone can be run while the home is in use, on an empty one.
      if (home || request().intent == Intent::run) home_.emplace(TRY(std::move(home)));
      keeps_home_ = home_.has_value();
      if (!home_)
        warnings_.push_back(fmt::format("the home of `{}` is in use, and was not checked", name->text()));
    } else if (snapshot) {
      home_.emplace(TRY(KeptHome::for_one_run(account(), context_.id())));
    }
    if (!home_ && spec.image) return lay_image_root(spec, "");
    if (!home_) {
      spec.mounts.push_back({sandbox::MountKind::empty, sandbox::Purpose::home, spec.home});
      return {};
    }
    if (snapshot) {
      TRY(home_->restore(snapshots, *snapshot, options().memory));
      context_.record_later(events::SnapshotRestored{snapshot->id, request().name});
      if (name) notice(fmt::format("the home of `{}` now is snapshot {}", name->text(), snapshot->id));
      if (snapshot->imported) add_source("imported snapshot " + snapshot->id);
    }
    if (spec.image) return lay_image_root(spec, parent_path(home_->path()));
    if (const auto root = TRY(image::read_kept_root(parent_path(home_->path()))))
      warnings_.push_back(fmt::format("this sandbox also has a root, which only a run with `--image {}` sees",
                                      printable(root->reference, 200)));
    std::vector<memory::Label> labels = TRY(home_->labels_in_view());
    std::erase_if(labels, [&](const memory::Label& label) { return is_covered_in_home(label.item, spec); });
    add_sources(labels);
    spec.mounts.push_back({sandbox::MountKind::writable, sandbox::Purpose::home, spec.home, home_->path()});
    return {};
  }

  Status lay_image_root(sandbox::Spec& spec, const std::string& sandbox) {
    for (const std::string& source : TRY(image_.lay_root(spec, sandbox))) {
      if (options().memory.mode != memory::MemoryMode::off) add_source(source);
    }
    return {};
  }

  /// A pattern that starts at the workspace also starts at the subfolder in which the run does.
  [[nodiscard]] std::vector<std::string> also_from_start(const std::vector<std::string>& written) const {
    std::vector<std::string> patterns = written;
    if (request().start.empty()) return patterns;
    const std::string start = storage::literal_pattern(relative_path(request().start, request().directory));
    for (const std::string& pattern : written) {
      if (pattern.contains('/') && !pattern.starts_with("~/")) patterns.push_back(start + "/" + pattern);
    }
    return patterns;
  }

  /// Each entry of `protect` counts both as a pattern in the workspace and as a path from the config.
  [[nodiscard]] std::vector<std::string> protected_patterns() const {
    const config::Config& config = context_.config();
    std::vector<std::string> patterns = also_from_start(config.sandbox->protect);
    for (const std::string& written : config.sandbox->protect) {
      std::ranges::move(
          workspace::patterns_within(request().directory, written, config.folder, context_.host()),
          std::back_inserter(patterns));
    }
    return patterns;
  }

  [[nodiscard]] std::vector<std::string> protected_paths() const {
    const config::Config& config = context_.config();
    std::vector<std::string> paths = config.referenced;
    if (!config.path.empty()) paths.push_back(config.path);
    // Only a link's target is covered, so a changed link would uncover it in the next run.
    const auto add_linked = [&](const std::vector<std::string>& covered) {
      std::ranges::copy_if(covered, std::back_inserter(paths),
                           [](const std::string& path) { return workspace::View().resolve(path) != path; });
    };
    add_linked(config.sandbox->hide);
    for (const config::SecretEntry& entry : config.secrets->secrets) add_linked(entry.holders);
    for (const config::ToolServer& server : config.tools->servers) {
      for (const config::SecretEntry& entry : server.secrets->secrets) add_linked(entry.holders);
    }
    return paths;
  }

  Status plan_workspace(sandbox::Spec& spec) {
    using sandbox::MountKind;
    constexpr sandbox::Purpose purpose = sandbox::Purpose::workspace;
    const std::string& state = context_.host().state;
    add_sources(TRY(workspace::labels_in_view(memory::MemoryLabels(account()), request().directory)));

    workspace::StageHeader header{
        .run = context_.id(), .owner = request().owner, .roots = {request().directory}};
    header.live = request().live && !request().review;
    header.review = !header.live && (request().review || options().review);
    if (header.live && spec.image && spec.image->setuid) {
      warnings_.emplace_back("edits cannot show at once with `sudo = true`; the run is staged instead");
      header.live = false;
    }
    if (const Status possible = header.live ? request().backend->check_mediation() : Status(); !possible) {
      warnings_.push_back(fmt::format("edits cannot show at once, since {}; the run is staged instead",
                                      possible.error().message));
      header.live = false;
    }
    if (const Status mended = header.live ? Status()
                              : request().backend->has_own_kernel()
                                  ? request().backend->check_mediation()
                                  : sandbox::protocol::check_reporting(sandbox::protocol::Reported::renames);
        !mended) {
      warnings_.push_back(
          fmt::format("renaming a folder that was there before the run answers EXDEV, and commands are not "
                      "counted, since {}",
                      mended.error().message));
    }
    header.protection = {protected_patterns(), protected_paths(), options().memory, context_.host().home};
    header.protection.memory.files = also_from_start(options().memory.files);
    header.taint = taint_;
    Status prepared = workspace_.prepare(state, std::move(header));
    if (!prepared && !request().start.empty())
      prepared.error().message += "; `repository = false` in [workspace] keeps the run to this subfolder";
    TRY(std::move(prepared));
    has_stage_ = true;

    const workspace::Stage& stage = workspace_.stage();
    for (std::size_t at = 0; at < stage.header().roots.size(); ++at) {
      const std::string& root = stage.header().roots[at];
      if (stage.header().live) {
        spec.mounts.push_back({MountKind::mediated, purpose, root, root});
      } else {
        spec.mounts.push_back({MountKind::staged, purpose, root, root,
                               join_path(stage.folder(), workspace::Stage::upper(at)),
                               join_path(stage.folder(), workspace::Stage::work(at))});
      }
    }
    return {};
  }

  void add_source(const std::string& source) {
    if (taint_.size() < memory::MemoryLabels::max_sources &&
        std::count(taint_.begin(), taint_.end(), source) == 0) {
      taint_.push_back(source);
    }
  }

  /// Untrusted memory taints a run with all that had tainted its writer.
  void add_sources(const std::vector<memory::Label>& labels) {
    if (options().memory.mode == memory::MemoryMode::off) return;
    for (const memory::Label& label : labels) {
      add_source("memory " + printable(label.item, 200));
      for (const std::string& source : label.sources) add_source(source);
    }
  }

  Status keep_taint(const std::string& source) {
    std::unique_lock lock(mutex_);
    if (finished_) return {};
    if (has_stage_) TRY(workspace_.stage().add_taint(source));
    const std::vector<std::string> others =
        home_ ? TRY(home_->add_taint(source)) : std::vector<std::string>();
    lock.unlock();
    // They can read at once what this run writes to the home. One that has yet to begin finds the source in
    // the watch, and one that is suspended finds this when it goes on.
    for (const std::string& other : others)
      (void)send_control(context_.host(), other, verbs::ShareTaint{source}, Millis(2000));
    return {};
  }

  static void summarise_home(const memory::HomeOutcome& outcome, std::vector<std::string>& summary) {
    if (!outcome.labelled.empty()) {
      const bool withheld = outcome.labelled.front().state == memory::LabelState::withheld;
      summary.push_back(fmt::format("{} in the home labelled untrusted{}; see `cofferdam memory list`",
                                    counted(outcome.labelled.size(), "memory file"),
                                    withheld ? " and withheld from later runs" : ""));
    }
    for (const std::string& name : outcome.exposed) summary.push_back(workspace::describe_exposure(name));
  }

  Context& context_;
  SecretsPart& secrets_;
  ImagePart& image_;
  std::vector<std::string> taint_;  ///< The sources that the run starts with.
  std::vector<std::string> warnings_;

  std::mutex mutex_;  ///< Held while a later taint is written down.
  bool finished_ = false;
  bool has_stage_ = false;
  bool keeps_home_ = false;
  workspace::GuardedWorkspace workspace_;
  std::unique_ptr<workspace::Mediator> mediator_;
  std::optional<snapshot::KeptHome> home_;
};

}  // namespace

std::unique_ptr<WorkspacePart> make_workspace_part(Context& context, SecretsPart& secrets, ImagePart& image) {
  return std::make_unique<WorkspaceKeeper>(context, secrets, image);
}

}  // namespace cofferdam::run
