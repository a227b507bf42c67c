#include "run/machine/layout.hpp"

#include <unistd.h>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/sections/secrets_section.hpp"
#include "run/machine/project_tools.hpp"
#include "sandbox/plan/host_paths.hpp"
#include "sandbox/plan/mount_plan.hpp"
#include "sandbox/plan/system.hpp"

namespace cofferdam::run {
namespace {

/// Volumes come later, with the image.
Status mount_over_image(const config::ImageSection& image, sandbox::HostPaths& paths, sandbox::Spec& spec) {
  for (const config::ImageMount& mount : image.mounts) {
    const sandbox::MountKind kind =
        mount.writable ? sandbox::MountKind::writable : sandbox::MountKind::read_only;
    if (!mount.volume.empty()) continue;
    if (mount.source.empty()) {
      spec.mounts.push_back({.kind = sandbox::MountKind::empty,
                             .purpose = sandbox::Purpose::system,
                             .target = mount.target,
                             .size = mount.size});
    } else if (!image.step_root.empty()) {
      spec.mounts.push_back({kind, sandbox::Purpose::configured, mount.target, mount.source});
    } else if (const Status shared = paths.share_at(mount.source, mount.target, kind); !shared) {
      return bad_input("the mount at {}: {}", printable(mount.target), shared.error().message);
    }
  }
  return {};
}

Status share_configured(const config::Config& config, sandbox::HostPaths& paths, sandbox::Spec& spec,
                        std::vector<std::string>& warnings) {
  const auto fault = [&](const char* key, const Error& cause) {
    return bad_value(config.written["files"][key], "`{}` in [files]: {}", key, cause.message)
        .error()
        .in_file(config.path.empty() ? "the config" : config.path);
  };
  for (const std::string& path : config.sandbox->read) {
    if (spec.image && is_within(path, "/etc")) continue;  // An image has its own settings.
    const Status shared = paths.share(path, sandbox::MountKind::read_only);
    if (shared) continue;
    if (shared.error().code != ENOENT) return Failure(fault("read", shared.error()));
    warnings.push_back(fault("read", shared.error()).message);
  }
  for (const std::string& path : config.sandbox->write) {
    const Status shared = paths.share(path, sandbox::MountKind::writable);
    if (!shared) return Failure(fault("write", shared.error()));
  }
  // A config is shared with people who have other tools, so what is absent from these three is no fault.
  // An image brings its own programs.
  const std::vector<std::string> none;
  const std::vector<std::string>& programs = spec.image ? none : config.sandbox->programs;
  for (const std::string& entry : programs) {
    const bool is_file = !entry.starts_with('/') || (!is_folder(entry) && access(entry.c_str(), X_OK) == 0);
    if (is_file) continue;
    const Status shared = paths.share(entry, sandbox::MountKind::read_only, sandbox::Purpose::program);
    if (!shared && shared.error().code != ENOENT) return Failure(fault("programs", shared.error()));
  }
  for (const std::string& path : spec.image ? none : config.sandbox->cache) {
    if (const Status shared = paths.share_cache(path); !shared)
      return Failure(fault("cache", shared.error()));
  }
  for (const std::string& path : config.secrets->shared) {
    const Status shared = paths.share_in_place(path);
    if (!shared && shared.error().code != ENOENT) return Failure(shared.error().within("`share` in [agent]"));
  }
  // After the folders, so that a program which lies in one brings nothing more.
  for (const std::string& entry : programs) paths.add_program(entry);
  for (const std::string& path : config.sandbox->hide) {
    // It may be a path of the image's.
    if (spec.image) spec.mounts.push_back({sandbox::MountKind::hidden, sandbox::Purpose::configured, path});
    if (const Status hidden = paths.hide(path); !hidden && !spec.image)
      warnings.push_back(fault("hide", hidden.error()).message);
  }
  return {};
}

}  // namespace

Result<sandbox::Spec> begin_layout(const Request& request, const Environment& host,
                                   std::vector<std::string>& warnings) {
  const config::SandboxSection& section = *request.config.sandbox;
  const config::ImageSection& image = section.image;
  const bool has_image = !image.image.empty() || !image.step_root.empty();
  sandbox::Spec spec =
      has_image ? sandbox::image_spec(host, image.hostname, image.hosts) : sandbox::system_spec(host);
  // Containers give an unknown user "/" for a home, and the sandbox's own must be a mount of its own.
  if (spec.home == "/" && !has_image) spec.variables["HOME"] = spec.directory = spec.home = "/home/agent";
  std::vector<std::string> writable = section.write;
  if (!request.directory.empty()) {
    if (const Status shareable = sandbox::check_shareable(request.directory, host); !shareable) {
      return bad_input("cannot start here: {}. Change to a project's folder first",
                       shareable.error().message);
    }
    spec.directory = request.start.empty() ? request.directory : request.start;
    writable.push_back(request.directory);
  }
  for (const config::ImageMount& mount : image.mounts) {
    if (mount.writable && !mount.source.empty()) writable.push_back(mount.source);
  }
  sandbox::HostPaths paths(spec, host, writable, request.writable_by_parent);
  if (has_image) TRY(mount_over_image(image, paths, spec));
  TRY(share_configured(request.config, paths, spec, warnings));
  if (!request.command.empty() && !has_image) paths.add_program(request.command[0]);

  for (const std::string& name : section.pass) {
    if (const auto value = host.get(name)) spec.variables[name] = *value;
  }
  for (const auto& [name, value] : section.set) spec.variables[name] = value;
  if (!request.directory.empty() && !has_image)
    keep_installed_packages(request.directory, paths, spec, warnings);
  spec.limits = section.limits;
  spec.layers = request.layers;
  return spec;
}

Status finish_layout(sandbox::Spec& spec, const Environment& host) {
  spec.variables.try_emplace("PATH", sandbox::search_path(spec, host));
  sandbox::announce_limits(spec);
  TRY(host.state_folder(""));
  const std::string state = TRY(real_path(host.state));
  const sandbox::Mount* holder = sandbox::mount_showing(spec.mounts, state);
  if (holder != nullptr && holder->source == holder->target) {
    spec.mounts.push_back({sandbox::MountKind::hidden, sandbox::Purpose::system, state});
  }
  return {};
}

}  // namespace cofferdam::run
