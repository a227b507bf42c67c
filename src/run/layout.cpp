#include "run/layout.hpp"

#include "base/files.hpp"
#include "config/sandbox_section.hpp"
#include "sandbox/host_paths.hpp"
#include "sandbox/mount_plan.hpp"
#include "sandbox/system.hpp"

namespace cofferdam::run {
namespace {

Status share_configured(sandbox::HostPaths& paths, const std::vector<std::string>& list,
                        sandbox::MountKind kind, const char* key) {
  for (const std::string& path : list) {
    if (const Status shared = paths.share(path, kind); !shared) {
      return bad_input("`{}` in [files]: {}", key, shared.error().message);
    }
  }
  return {};
}

}  // namespace

Result<sandbox::Spec> begin_layout(const Request& request, const Environment& host) {
  const config::SandboxSection& section = *request.config.sandbox;
  sandbox::Spec spec = sandbox::system_spec(host);
  // Containers give an unknown user "/" for a home, and the sandbox's own must be a mount of its own.
  if (spec.home == "/") spec.variables["HOME"] = spec.directory = spec.home = "/home/agent";
  std::vector<std::string> writable = section.write;
  if (!request.directory.empty()) {
    if (const Status shareable = sandbox::check_shareable(request.directory, host); !shareable) {
      return bad_input("cannot start here: {}. Change to a project's folder first",
                       shareable.error().message);
    }
    spec.directory = request.directory;
    writable.push_back(request.directory);
  }
  sandbox::HostPaths paths(spec, host, writable);
  TRY(share_configured(paths, section.read, sandbox::MountKind::read_only, "read"));
  TRY(share_configured(paths, section.write, sandbox::MountKind::writable, "write"));
  if (!request.command.empty()) paths.add_program(request.command[0]);
  for (const std::string& path : section.hide) paths.hide(path);

  for (const std::string& name : section.pass) {
    if (const auto value = host.get(name)) spec.variables[name] = *value;
  }
  for (const auto& [name, value] : section.set) spec.variables[name] = value;
  spec.limits = section.limits;
  spec.layers = request.layers;
  return spec;
}

Status finish_layout(sandbox::Spec& spec, const Environment& host) {
  spec.variables.try_emplace("PATH", sandbox::search_path(spec, host));
  TRY(host.state_folder(""));
  const std::string state = TRY(real_path(host.state));
  const sandbox::Mount* holder = sandbox::mount_showing(spec.mounts, state);
  if (holder != nullptr && holder->source == holder->target) {
    spec.mounts.push_back({sandbox::MountKind::hidden, sandbox::Purpose::system, state});
  }
  return {};
}

}  // namespace cofferdam::run
