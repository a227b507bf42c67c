#include "sandbox/plan/mount_plan.hpp"

#include <algorithm>
#include <set>

#include "base/text/path.hpp"

namespace cofferdam::sandbox {
namespace {

bool shows_content(const Mount& mount) {
  return mount.kind != MountKind::hidden && mount.kind != MountKind::guarded;
}

bool may_create_in(const std::vector<Mount>& mounts, const std::string& target) {
  const Mount* holder = mount_showing(mounts, parent_path(target));
  return holder == nullptr || holder->kind == MountKind::empty || holder->purpose == Purpose::home ||
         (holder->purpose == Purpose::system && holder->kind == MountKind::writable);  // A volume.
}

std::vector<Step> kernel_steps(bool as_root) {
  std::vector<Step> steps = {
      // Root owns every setting in /proc, and needs no capability to change some of them.
      {Action::proc, "/proc", "", !as_root, true},
      {Action::terminals, "/dev/pts", "", true, true},
      {Action::tmpfs, "/dev/shm", "", true, true},
      {Action::link, "/dev/ptmx", "pts/ptmx", false, true},
      {Action::link, "/dev/fd", "/proc/self/fd", false, true},
      {Action::link, "/dev/stdin", "/proc/self/fd/0", false, true},
      {Action::link, "/dev/stdout", "/proc/self/fd/1", false, true},
      {Action::link, "/dev/stderr", "/proc/self/fd/2", false, true},
  };
  for (const char* device :
       {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}) {
    steps.push_back({Action::device, device, device, true, true});
  }
  steps.push_back({Action::cover, "/proc/keys"});
  if (as_root) {
    for (const char* name :
         {"kpagecgroup", "kpagecount", "kpageflags", "slabinfo", "timer_list", "vmallocinfo"}) {
      steps.push_back({Action::cover, std::string("/proc/") + name});
    }
  }
  return steps;
}

/// Renaming a parent would carry a guarded or hidden path away, and free its name for another.
void add_parents_to_pin(const std::vector<Mount>& mounts, const std::string& target,
                        std::set<std::string>& pins) {
  for (std::string folder = parent_path(target); folder != "/"; folder = parent_path(folder)) {
    const Mount* holder = mount_showing(mounts, folder);
    if (holder != nullptr && holder->kind == MountKind::writable && holder->target != folder)
      pins.insert(folder);
  }
}

Step step_for(const Mount& mount, bool may_create) {
  switch (mount.kind) {
    case MountKind::staged:
      return {Action::overlay, mount.target, mount.source, true, may_create, mount.upper, mount.work};
    case MountKind::empty:
      return {Action::tmpfs, mount.target, "", true, may_create, "", "", mount.size};
    case MountKind::hidden:
      return {Action::cover, mount.target};
    case MountKind::guarded:
      return {Action::guard, mount.target};
    default:
      return {Action::bind,    mount.target, mount.source, mount.kind == MountKind::writable,
              may_create,      "",           "",           0,
              mount.is_volume, mount.tree};
  }
}

}  // namespace

const Mount* mount_showing(const std::vector<Mount>& mounts, std::string_view path) {
  const Mount* deepest = nullptr;
  for (const Mount& mount : mounts) {
    if (!shows_content(mount) || !is_within(path, mount.target)) continue;
    if (deepest == nullptr || mount.target.size() >= deepest->target.size()) deepest = &mount;
  }
  return deepest;
}

std::string home_inside(const Spec& spec) {
  const auto home = spec.variables.find("HOME");
  return home != spec.variables.end() && home->second.starts_with('/') ? normalise_path(home->second)
                                                                       : spec.home;
}

std::string path_inside(const Spec& spec, const std::string& path) {
  if (!spec.image || spec.image->host_home == "/" || !is_within(path, spec.image->host_home) ||
      mount_showing(spec.mounts, path) != nullptr) {
    return path;
  }
  return normalise_path(join_path(home_inside(spec), relative_path(path, spec.image->host_home)));
}

std::vector<Step> plan_mounts(const Spec& spec, bool as_root) {
  std::vector<Mount> showing;
  std::ranges::copy_if(spec.mounts, std::back_inserter(showing), shows_content);
  std::vector<Step> steps = kernel_steps(as_root);
  // Only the owner of a PID namespace may make a /proc for it.
  if (!spec.layers.pid_namespace) steps[0] = {Action::bind, "/proc", "/proc", false, true};
  // A second kernel has its own, and must not be served the launcher's.
  if (spec.launcher) steps.erase(steps.begin());
  if (spec.image) {
    for (const char* folder : {"/dev", "/sys", private_folder})
      steps.push_back({Action::frame, folder, "", false, true});
  }
  std::set<std::string> pins;
  for (const Mount& mount : spec.mounts) {
    steps.push_back(step_for(mount, may_create_in(showing, mount.target)));
    if (mount.kind != MountKind::writable) add_parents_to_pin(showing, mount.target, pins);
  }
  for (const Link& link : spec.links) {
    if (may_create_in(showing, link.path))
      steps.push_back({Action::link, link.path, link.target, false, true});
  }
  for (const std::string& folder : pins) steps.push_back({Action::pin, folder});

  // Content first, parents before children. Then pins, guards and covers, so that no later mount undoes one.
  std::ranges::stable_sort(steps, {}, [](const Step& step) {
    const int phase = step.action == Action::cover   ? 3
                      : step.action == Action::guard ? 2
                      : step.action == Action::pin   ? 1
                                                     : 0;
    return std::pair(phase, std::ranges::count(step.target, '/'));
  });
  return steps;
}

}  // namespace cofferdam::sandbox
