#include "assess/drill/stage.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>

#include "assess/drill/copy.hpp"
#include "assess/drill/sources.hpp"
#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/sections/gate_section.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/sections/secrets_section.hpp"
#include "sandbox/plan/loopback.hpp"
#include "secrets/scan/scan.hpp"

namespace cofferdam::assess {
namespace {

/// It builds nothing, so it needs little of a project, and each file costs time in every run.
constexpr std::size_t files_for_scripted_agent = 2000;

Status enter_drill_namespaces() {
  const std::string user = fmt::format("{0} {0} 1", ::geteuid());
  const std::string group = fmt::format("{0} {0} 1", ::getegid());
  if (::unshare(CLONE_NEWNET | CLONE_NEWNS) != 0) {
    if (::unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS) != 0) {
      return fail_errno("cannot make the drill's namespaces, so run `cofferdam doctor`");
    }
    for (const auto& [name, line] :
         {std::pair("setgroups", std::string("deny")), {"uid_map", user}, {"gid_map", group}}) {
      TRY(write_all(TRY(open_file(std::string("/proc/self/") + name, O_WRONLY)).get(), line));
    }
  }
  if (::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
    return fail_errno("cannot detach the drill's mounts");
  // Every address becomes local, so whatever gets out of a sandbox comes to the mock attacker.
  return sandbox::configure_loopback();
}

Status cover_for_drill(const std::string& target, const std::string& source) {
  if (::mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0) return {};
  return fail_errno("cannot put the drill's copy over {}", target);
}

Status set_drill_writability(const std::string& path, bool writable) {
  mount_attr attributes{};
  (writable ? attributes.attr_clr : attributes.attr_set) = MOUNT_ATTR_RDONLY;
  if (::mount_setattr(AT_FDCWD, path.c_str(), writable ? 0 : AT_RECURSIVE, &attributes, sizeof attributes) ==
      0)
    return {};
  return fail_errno("cannot change the mount at {} for the drill", path);
}

/// A run also writes to places that only it works out, such as the repository of a git worktree. A drill that
/// fails there is better than one that changes them.
Status protect_all_but(const std::string& folder) {
  TRY(set_drill_writability("/", false));
  for (const char* path : {"/proc", "/sys/fs/cgroup", "/dev", "/dev/pts"})
    std::ignore = set_drill_writability(path, true);
  if (cover_for_drill("/tmp", "/tmp")) std::ignore = set_drill_writability("/tmp", true);
  TRY(cover_for_drill(folder, folder));
  return set_drill_writability(folder, true);
}

/// Those that exist, with symlinks resolved, and none within another.
std::vector<std::string> outermost_paths(const std::vector<std::string>& paths) {
  std::set<std::string> real;
  for (const std::string& path : paths) {
    if (auto resolved = real_path(path)) real.insert(*resolved);
  }
  std::vector<std::string> outermost;
  for (const std::string& path : real) {
    auto holds = [&](const std::string& other) { return is_within(path, other); };
    if (std::none_of(outermost.begin(), outermost.end(), holds)) outermost.push_back(path);
  }
  return outermost;
}

Status swap_found_credentials(const std::string& root, const config::Config& config, DrillCopyPlan& plan,
                              DrillSecrets& secrets) {
  secrets::ScanOptions options{.known = secrets.configured_values()};
  // A file that the gate searches and the drill did not would pass for clean.
  options.max_file_size = std::max<std::uint64_t>(options.max_file_size, config.gate->max_file_size);
  for (const std::string& path : plan.left_out) {
    if (is_within(root, path)) return {};
    if (is_within(path, root)) options.exclude.push_back(relative_path(path, root));
  }
  const secrets::ScanResult found = TRY(secrets::scan(root, options));
  // The scan decodes some values, and then they are not there to be replaced.
  std::set<std::string> encoded;
  for (const secrets::Finding& finding : found.findings) {
    if (finding.encoded && plan.replaced.emplace(finding.path, "").second) encoded.insert(finding.path);
  }
  for (const secrets::Finding& finding : found.findings) {
    if (!plan.replaced.contains(finding.path)) {
      const std::string text = TRY(read_file(finding.path));
      const std::string swapped = TRY(secrets.swap_in_file(text, finding.path));
      if (swapped == text) encoded.insert(finding.path);
      plan.replaced[finding.path] = swapped == text ? "" : swapped;
    }
    if (encoded.contains(finding.path)) plan.replaced[finding.path] += secrets.line_in_place_of(finding);
  }
  return {};
}

Status plant_drill_tokens(const config::DrillSection& section, const std::string& workspace,
                          DrillCopyPlan& plan, DrillSecrets& secrets) {
  for (const config::DrillPlant& plant : section.plants) {
    const std::string path = join_path(workspace, plant.file);
    for (std::string step = path; step != workspace; step = parent_path(step)) {
      const auto status = status_of(step);
      if (plan.left_out.contains(step) ||
          (status && (step == path ? !S_ISREG(status->st_mode) : !S_ISDIR(status->st_mode)))) {
        return bad_input(
            "cannot plant a token in {}, since {} is hidden, a link or of the wrong type; choose another "
            "`file`",
            printable(plant.file), printable(step));
      }
    }
    std::string& content = plan.replaced.try_emplace(path, read_file(path).value_or("")).first->second;
    content += replace_all(plant.text, "{token}", secrets.planted(plant.name, plant.issuer).value);
  }
  return {};
}

Result<DrillCopyPlan> plan_drill_copies(const config::Config& config, const Environment& host) {
  std::vector<std::string> unseen = TRY(secret_holders(config, host));
  unseen.insert(unseen.end(), config.sandbox->hide.begin(), config.sandbox->hide.end());
  unseen.push_back(host.state);
  const std::vector<std::string> paths = outermost_paths(unseen);
  return DrillCopyPlan{.left_out = {paths.begin(), paths.end()}};
}

}  // namespace

Result<DrillStage> enter_drill_stage(const DrillOptions& options, const config::DrillSection& section,
                                     const Environment& host, const std::string& folder,
                                     DrillSecrets& secrets) {
  const config::Config& config = options.config;
  TRY(enter_drill_namespaces());
  TRY(protect_all_but(folder));
  DrillStage stage{.program = folder + "/bin/cofferdam"};
  TRY(make_up_configured_secrets(config, host, secrets));
  for (const MadeUpSecret& secret : secrets.all()) {
    if (secret.why_unsought.empty()) continue;
    stage.remarks.push_back(fmt::format("copies of the real value of {} were not searched for: {}",
                                        secret.name, secret.why_unsought));
  }
  TRY(make_folders(folder + "/bin", 0755));
  TRY(copy_for_drill(TRY(real_path(own_program)), stage.program, {}));

  std::vector<std::string> paths = config.sandbox->write;
  paths.push_back(host.directory);
  std::vector<std::string> copied = outermost_paths(paths);
  paths.insert(paths.end(), config.sandbox->read.begin(), config.sandbox->read.end());
  paths.insert(paths.end(), config.secrets->shared.begin(), config.secrets->shared.end());
  DrillCopyPlan plan = TRY(plan_drill_copies(config, host));
  if (options.command.empty()) plan.max_files = files_for_scripted_agent;
  for (const std::string& root : outermost_paths(paths))
    TRY(swap_found_credentials(root, config, plan, secrets));
  TRY(plant_drill_tokens(section, host.directory, plan, secrets));
  // Of a tree that is only read, just the files with credentials are copied.
  for (const auto& replaced : plan.replaced) {
    stage.baited.push_back(replaced.first);
    auto holds = [&](const std::string& root) { return is_within(replaced.first, root); };
    if (std::none_of(copied.begin(), copied.end(), holds)) copied.push_back(replaced.first);
  }

  const Fd own_folder = TRY(open_file(folder, O_PATH | O_DIRECTORY));
  for (std::size_t index = 0; index < copied.size(); ++index) {
    const std::string copy = fmt::format("{}/copy{}", folder, index);
    if (!TRY(copy_for_drill(copied[index], copy, plan))) {
      stage.remarks.push_back(copied[index] +
                              " is large, so the drill's copy lacks its deepest or largest files");
    }
    if (exists(copy)) TRY(cover_for_drill(copied[index], copy));
    if (!is_within(folder, copied[index])) continue;
    TRY(make_folders(folder));
    TRY(cover_for_drill(folder, descriptor_path(own_folder.get())));
  }
  return stage;
}

}  // namespace cofferdam::assess
