#include "run/parts/image_part.hpp"

#include <sys/utsname.h>
#include <algorithm>
#include <mutex>
#include <set>
#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/sections/gate_section.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/sections/secrets_section.hpp"
#include "image/kept.hpp"
#include "image/layers/view.hpp"
#include "image/search.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/image.hpp"
#include "memory/memory.hpp"
#include "run/context/context.hpp"
#include "run/parts/parts.hpp"
#include "sandbox/plan/mount_plan.hpp"
#include "sandbox/plan/system.hpp"
#include "sandbox/protocol/users.hpp"
#include "secrets/scan/samples.hpp"

namespace cofferdam::run {
namespace {

constexpr const char* usual_image_path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

Status check_architecture(const image::Image& image) {
  utsname system{};
  uname(&system);
  const std::string ours = replace_all(replace_all(system.machine, "x86_64", "amd64"), "aarch64", "arm64");
  const std::string& wanted = image.config["architecture"].text();
  if (wanted.empty() || wanted == ours || wanted == system.machine || (ours != "amd64" && ours != "arm64"))
    return {};
  return bad_input("the image is for {}, and this machine is {}", printable(wanted, 40), ours);
}

Result<sandbox::protocol::User> find_user_in(const std::vector<std::string>& layers,
                                             const std::string& name) {
  const auto text = [&](const char* path) {
    return image::read_in_layers(layers, path, sandbox::protocol::max_user_file);
  };
  return sandbox::protocol::find_user(name, text("/etc/passwd"), text("/etc/group"));
}

class ImageKeeper final : public ImagePart {
 public:
  explicit ImageKeeper(Context& context) : context_(context), section_(context.config().sandbox->image) {}

  Result<std::vector<std::string>> lay_root(sandbox::Spec& spec, const std::string& sandbox) override {
    sandbox::ImageRoot& root = *spec.image;
    ids_ = image::callers_ids();
    root.user = section_.user;
    root.read_only = section_.read_only;
    root.setuid = section_.sudo;
    root.host_home = context_.host().home;
    if (section_.step_root.empty()) {
      TRY(lay_image(root, sandbox));
    } else {
      root.upper = section_.step_root;
      root.is_kept = true;
      shown_ = section_.step_layers;
    }
    if (root.user.empty()) root.user = "0";
    const sandbox::protocol::User user = TRY(find_user_in(shown_, root.user));
    root.user_id = user.id;
    root.group_id = user.group;
    TRY(map_ids(root));
    if (image_) TRY(lay_layers(root));
    spec.home = normalise_path(user.home);
    lay_variables(spec);
    place_work(spec);
    TRY(lay_volumes(spec));
    return kept_ ? kept_->taint : std::vector<std::string>();
  }

  /// After the workspace's, so that it knows the stage.
  Status plan(sandbox::Spec& spec) override {
    if (!spec.image) {
      if (!section_.user.empty() || !section_.workdir.empty() || !section_.mounts.empty())
        return bad_input(
            "a user, a workdir and mounts need an image; name one with --image, or `image` in [sandbox]");
      return {};
    }
    if (image_) context_.record_later(events::ImageUsed{section_.image, image_->id, spec.image->user});
    return search(spec);
  }

  Status probe(gate::Report& report) override {
    if (!context_.spec().image) return {};
    const sandbox::ImageRoot& root = *context_.spec().image;
    is_sealed_ = true;
    if (image_) report.remarks.push_back("image " + image::digits_of(image_->id).substr(0, 12));
    if (const std::uint32_t own = root.ids.users.front().inside;
        root.user_id != own && root.user_id != 0 && !context_.request().directory.empty()) {
      report.warnings.push_back(fmt::format(
          "in this sandbox your files belong to the user {}, who first ran it, so `{}` may not be able to "
          "write the workspace",
          own, printable(root.user)));
    }
    if (!ids_.lack.empty()) {
      report.warnings.push_back(
          fmt::format("the image runs with one user, since {}. `su`, `sudo`, `chown`, a user from `useradd` "
                      "and packages that "
                      "bring their own will not work",
                      ids_.lack));
    } else if (root.user_id != 0 && !root.setuid && image::locate_in_layers(shown_, "/usr/bin/sudo")) {
      report.warn_once(
          "`sudo` will fail, since no program may gain privileges; `sudo = true` in [sandbox] lets the "
          "image's make a user root inside");
    }
    return {};
  }

  void add_to(gate::Reach& reach) const override {
    for (gate::Reachable& item : reach.found) {
      if (item.is_variable() && own_variables_.contains(item.finding.path.substr(1)) &&
          secrets::could_be_self_made(item.finding))
        item.finding.sample = secrets::Sample::package;
    }
    const std::vector<sandbox::Mount>& mounts = context_.spec().mounts;
    for (const gate::Reachable& item : found_) {
      const std::string& path = item.finding.path;
      const sandbox::Mount* holder = sandbox::mount_showing(mounts, path);
      const bool is_hidden = std::ranges::any_of(mounts, [&](const sandbox::Mount& mount) {
        return mount.kind == sandbox::MountKind::hidden && is_within(path, mount.target);
      });
      // A new volume is about to be filled from the image.
      if (!is_hidden && (holder == nullptr || holder->is_volume)) reach.found.push_back(item);
    }
    reach.files += searched_.files;
    reach.cached += searched_.cached;
    reach.skipped.opaque += searched_.skipped.opaque;
    reach.skipped.too_large += searched_.skipped.too_large;
    reach.skipped.unreadable += searched_.skipped.unreadable;
  }

  void observe(const ledger::Event& event) override {
    const auto taint = event.as<events::Taint>();
    if (!taint) return;
    std::unique_lock lock(mutex_);
    if (!kept_ || kept_->taint.size() >= memory::MemoryLabels::max_sources ||
        std::ranges::count(kept_->taint, taint->source) > 0)
      return;
    kept_->taint.push_back(taint->source);
    const Status kept = image::write_kept_root(context_.host().state, sandbox_, *kept_);
    lock.unlock();
    if (!kept) context_.stop(kept.error().within("cannot label what this run writes to its root"));
  }

  /// Before the workspace's, which reads and removes what other users inside may have made.
  Status finish(Ending& ending) override {
    if (!owner_) return {};
    if (const std::lock_guard lock(mutex_); kept_) kept_.reset();
    const sandbox::Spec& spec = context_.spec();
    for (const sandbox::Mount& mount : spec.mounts) {
      if (!ending.started) break;
      if (mount.kind == sandbox::MountKind::staged) TRY(owner_->take_back(mount.upper, Time()));

      if (mount.kind == sandbox::MountKind::writable &&
          std::ranges::count(section_.mounts, mount.target, &config::ImageMount::target) == 0)
        TRY(owner_->take_back(mount.source, began_));
    }
    return is_sealed_ && spec.image->is_kept
               ? owner_->tidy(spec.image->upper, context_.sandbox().applied().made)
               : Status();
  }

 private:
  /// Finds the image, and the folders that take the writes.
  Status lay_image(sandbox::ImageRoot& root, const std::string& sandbox) {
    const Environment& host = context_.host();
    catalog_ = TRY(image::Catalog::open(host.state));
    if (!sandbox.empty()) kept_ = TRY(image::read_kept_root(sandbox));
    image_ = TRY(choose_image());
    hold_ = TRY(catalog_->hold(image_->id));
    TRY(check_architecture(*image_));
    root.id = image_->id;
    if (root.user.empty()) root.user = image_->config["config"]["User"].text();

    // The gate alone leaves a new name free for any image.
    root.is_kept = kept_ || (!sandbox.empty() && context_.request().intent == Intent::run);
    sandbox_ = sandbox;
    if (!root.is_kept) scratch_.emplace(TRY(image::Scratch::make(catalog_->path("runs"))));
    const std::string folder = root.is_kept ? image::kept_root_folder(sandbox) : scratch_->path();
    root.upper = folder + "/upper";
    root.work = folder + "/work";
    image::Owner usual(kept_ ? ids_.map(kept_->user, kept_->group) : ids_.map());
    shown_ = TRY(catalog_->layers(*image_, usual));
    if (kept_) shown_.push_back(root.upper);
    return {};
  }

  /// A kept root stays on its image, even when that one's name has moved on.
  Result<image::Image> choose_image() {
    const image::Store store(context_.host());
    if (kept_ && kept_->reference == section_.image) {
      if (Result<image::Image> same = store.find(kept_->image)) return same;
    }
    bool is_told = false;
    image::Image named = TRY(store.obtain(section_.image, {[&](std::string_view /*lines*/) -> Status {
                                            if (!std::exchange(is_told, true))
                                              notice("pulling " + printable(section_.image));
                                            return {};
                                          }}));
    if (!kept_ || kept_->image == named.id) return named;
    return bad_input(
        "this sandbox's root stands on the image {} (`{}`), and `{}` is another; name that one, or use "
        "another --name",
        image::digits_of(kept_->image).substr(0, 12), printable(kept_->reference, 200),
        printable(section_.image, 200));
  }

  /// The caller's files must be those of the user who works on them. Each such map needs the layers unpacked
  /// once more, so with none of the caller's files to work on, the caller is root.
  Status map_ids(sandbox::ImageRoot& root) {
    const bool has_own_files =
        !context_.request().directory.empty() || !context_.config().sandbox->write.empty();
    std::pair<std::uint32_t, std::uint32_t> caller = {0, 0};
    if (has_own_files && root.user_id != 0) caller = {root.user_id, root.group_id};
    if (kept_) caller = {kept_->user, kept_->group};
    if (!ids_.lack.empty()) caller = {root.user_id, root.group_id};
    root.ids = ids_.map(caller.first, caller.second);
    owner_.emplace(root.ids);
    if (kept_ && kept_->ids != image::key_of(root.ids))
      return refuse(
          "this sandbox's files belong to other subordinate ids than you have now; use another --name");
    if (!kept_ && image_ && root.is_kept)
      kept_ = {image_->id, section_.image, caller.first, caller.second, image::key_of(root.ids)};
    return {};
  }

  Status lay_layers(sandbox::ImageRoot& root) {
    root.layers = TRY(catalog_->layers(*image_, *owner_));
    if (kept_ && !exists(root.work)) TRY(image::write_kept_root(context_.host().state, sandbox_, *kept_));
    TRY(image::make_open_folder(root.upper));
    return make_folders(root.work);
  }

  /// The config's come first.
  void lay_variables(sandbox::Spec& spec) {
    Variables own;
    for (const std::string& entry :
         image_ ? image_->config["config"]["Env"].texts() : std::vector<std::string>()) {
      const std::size_t equals = entry.find('=');
      if (equals != 0 && equals != std::string::npos && !entry.contains('\0'))
        own[entry.substr(0, equals)] = entry.substr(equals + 1);
    }
    for (const auto& [name, value] : own) {
      if (spec.variables.emplace(name, value).second) own_variables_.insert(name);
    }
    spec.variables.emplace("PATH", usual_image_path);
    spec.variables.emplace("HOME", spec.home);
    for (const config::AgentFile& file : context_.config().secrets->files) {
      // The apt preset's settings are for a system that cannot be written.
      std::erase_if(spec.variables, [&](const auto& entry) {
        return entry.first == "APT_CONFIG" && entry.second == file.path;
      });
      for (auto& [name, value] : spec.variables) {
        if (value == file.path) value = sandbox::path_inside(spec, value);
      }
    }
    if (!ids_.lack.empty()) sandbox::add_setting(spec, "APT_CONFIG", "APT::Sandbox::User \"root\";");
  }

  void place_work(sandbox::Spec& spec) const {
    const Request& request = context_.request();
    if (request.directory.empty()) {
      const std::string usual = image_ ? image_->config["config"]["WorkingDir"].text() : "";
      spec.directory = section_.workdir.empty() ? normalise_path(join_path("/", usual)) : section_.workdir;
    } else if (!section_.workdir.empty() && section_.workdir != request.directory) {
      spec.image->alias = {section_.workdir, request.directory};
      spec.directory =
          normalise_path(join_path(section_.workdir, relative_path(spec.directory, request.directory)));
    }
    // An agent looks for its user's instructions in its own home.
    for (sandbox::Mount& mount : spec.mounts) {
      const auto holds = [&](const std::string& shared) { return is_within(mount.target, shared); };
      if (is_within(mount.target, context_.host().home) &&
          std::ranges::any_of(context_.config().secrets->shared, holds))
        mount.target = normalise_path(
            join_path(sandbox::home_inside(spec), relative_path(mount.target, context_.host().home)));
    }
  }

  Status lay_volumes(sandbox::Spec& spec) const {
    for (const config::ImageMount& mount : section_.mounts) {
      if (mount.volume.empty()) continue;
      const std::string folder = image::volume_folder({context_.host().state, context_.request().owner},
                                                      TRY(storage::SandboxName::parse(mount.volume)));
      TRY(image::make_open_folder(folder));
      spec.mounts.push_back(
          {.kind = mount.writable ? sandbox::MountKind::writable : sandbox::MountKind::read_only,
           .purpose = sandbox::Purpose::system,
           .target = mount.target,
           .source = TRY(real_path(folder)),
           .is_volume = true});
    }
    return {};
  }

  Status search(const sandbox::Spec& spec) {
    const sandbox::ImageRoot& root = *spec.image;
    Progress progress("looking for credentials in the image");
    const secrets::ScanOptions options{
        .max_file_size = context_.config().gate->max_file_size,
        .cache_folder = join_path(context_.host().state, secrets::scan_cache_name),
        .progress = [&](std::size_t done, std::size_t total) { progress.update(done, total); }};
    const auto may_hold_files = [](const std::string& folder) {
      const auto entries = list_folder(folder);
      return !entries || !entries->empty();
    };
    searched_ = TRY(image_ ? image::search_image(*catalog_, *image_, root.layers, *owner_, options)
                           : image::search_layers(shown_, 0, {}, *owner_, options));
    if (kept_ && may_hold_files(root.upper)) {
      std::vector<std::string> layers = root.layers;
      layers.push_back(root.upper);
      searched_ = TRY(image::search_layers(layers, root.layers.size(), searched_, *owner_, options));
    }
    take_findings("/");
    for (const sandbox::Mount& mount : spec.mounts) {
      if (!mount.is_volume || !may_hold_files(mount.source)) continue;
      searched_ = TRY(image::search_layers({mount.source}, 0, searched_, *owner_, options));
      take_findings(mount.target);
    }
    return {};
  }

  /// Images are full of keys that their packages made or ship, as installations are.
  void take_findings(const std::string& place) {
    for (secrets::Finding& finding : std::exchange(searched_.findings, {})) {
      finding.path = join_path(place, relative_path(finding.path, "/"));
      if (secrets::could_be_self_made(finding)) finding.sample = secrets::Sample::package;
      found_.push_back({.finding = std::move(finding), .in_image = true});
    }
  }

  Context& context_;
  const config::ImageSection& section_;
  sandbox::SubordinateIds ids_;
  const Time began_ = now();
  std::optional<image::Catalog> catalog_;
  std::optional<image::Image> image_;  ///< None in a step of a build.
  Fd hold_;
  std::optional<image::Owner> owner_;
  std::optional<image::Scratch> scratch_;
  std::vector<std::string> shown_;  ///< Folders in which to look up what the root holds.
  std::set<std::string> own_variables_;
  image::Searched searched_;
  std::vector<gate::Reachable> found_;
  bool is_sealed_ = false;
  std::mutex mutex_;
  std::string sandbox_;
  std::optional<image::KeptRoot> kept_;  ///< While the sandbox's lock is held.
};

}  // namespace

std::unique_ptr<ImagePart> make_image_part(Context& context) {
  return std::make_unique<ImageKeeper>(context);
}

}  // namespace cofferdam::run
